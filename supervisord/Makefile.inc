bin_PROGRAMS += drover-supervisord
drover_supervisord_LDADD = $(PROTO_LIBS) $(EVENT_LIBS) $(EVHTTP_LIBS) $(SQLITE_LIBS) $(PQ_LIBS) -lm
drover_supervisord_LDFLAGS = $(AM_LDFLAGS) -pthread

drover_supervisord_SOURCES = \
	supervisord/log.c supervisord/log.h \
	supervisord/request.h \
	supervisord/audit/audit.c supervisord/audit/audit.h

include supervisord/queue/Makefile.inc
include supervisord/store/Makefile.inc
