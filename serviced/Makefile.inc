# There is one for each running service, so it is linked as droverctl is, which saves memory.
bin_PROGRAMS += drover-serviced
drover_serviced_LDADD = libproto.a libbase.a $(CTL_LIBS)

drover_serviced_SOURCES = \
	serviced/child.c serviced/child.h \
	serviced/health.c serviced/health.h \
	serviced/keeper.c serviced/keeper.h \
	serviced/leftovers.c serviced/leftovers.h \
	serviced/link.c serviced/link.h \
	serviced/log_writer.c serviced/log_writer.h \
	serviced/main.c \
	serviced/output.c serviced/output.h \
	serviced/probe.c serviced/probe.h \
	serviced/run.c serviced/run.h
