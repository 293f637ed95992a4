bin_PROGRAMS += drover-workerd
# libcurl is not linked: curl.c loads it for the first HTTP job.
drover_workerd_LDADD = $(PROTO_LIBS) $(EVENT_LIBS)

drover_workerd_SOURCES = \
	workerd/attempt.c workerd/attempt.h \
	workerd/channel.c workerd/channel.h \
	workerd/command.c \
	workerd/curl.c workerd/curl.h \
	workerd/environment.c workerd/environment.h \
	workerd/http.c \
	workerd/keeper.c workerd/keeper.h \
	workerd/lease.c workerd/lease.h \
	workerd/link.c workerd/link.h \
	workerd/main.c \
	workerd/noop.c \
	workerd/options.c workerd/options.h \
	workerd/output.c workerd/output.h \
	workerd/result.c workerd/result.h \
	workerd/spawn.c workerd/spawn.h \
	workerd/worker.c workerd/worker.h
