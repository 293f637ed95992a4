bin_PROGRAMS += drover-workerd
# libcurl is not linked: curl.c loads it for the first HTTP job.
drover_workerd_LDADD = $(PROTO_LIBS) $(EVENT_LIBS)

drover_workerd_SOURCES = \
	workerd/attempt.c workerd/attempt.h \
	workerd/channel.c workerd/channel.h \
	workerd/child.c workerd/child.h \
	workerd/child_result.c workerd/child_result.h \
	workerd/command.c workerd/command.h \
	workerd/courier.c workerd/courier.h \
	workerd/curl.c workerd/curl.h \
	workerd/descriptors.c workerd/descriptors.h \
	workerd/environment.c workerd/environment.h \
	workerd/http.c workerd/http.h \
	workerd/job_run.c workerd/job_run.h \
	workerd/keeper.c workerd/keeper.h \
	workerd/keeper_retire.c workerd/keeper_retire.h \
	workerd/keeper_spawn.c workerd/keeper_spawn.h \
	workerd/kinds.c workerd/kinds.h \
	workerd/lease.c workerd/lease.h \
	workerd/link.c workerd/link.h \
	workerd/main.c \
	workerd/noop.c workerd/noop.h \
	workerd/options.c workerd/options.h \
	workerd/output.c workerd/output.h \
	workerd/result.c workerd/result.h \
	workerd/worker.c workerd/worker.h
