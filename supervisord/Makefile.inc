bin_PROGRAMS += drover-supervisord
drover_supervisord_LDADD = $(PROTO_LIBS) $(EVENT_LIBS) $(EVHTTP_LIBS) $(SQLITE_LIBS) -lm
drover_supervisord_LDFLAGS = $(AM_LDFLAGS) -pthread

drover_supervisord_SOURCES = \
	supervisord/changes.c supervisord/changes.h \
	supervisord/main.c \
	supervisord/options.c supervisord/options.h \
	supervisord/reexec.c supervisord/reexec.h \
	supervisord/reload.c supervisord/reload.h \
	supervisord/restart.c supervisord/restart.h \
	supervisord/settings.c supervisord/settings.h \
	supervisord/stop.c supervisord/stop.h \
	supervisord/supervisor.c supervisord/supervisor.h \
	supervisord/users.c supervisord/users.h \
	supervisord/vanished.c supervisord/vanished.h \
	supervisord/web.c supervisord/web.h

EXTRA_DIST += supervisord/init

SQL_FILES =

include supervisord/control/Makefile.inc
include supervisord/declared/Makefile.inc
include supervisord/remote/Makefile.inc
include supervisord/methods/Makefile.inc
include supervisord/backup/Makefile.inc
include supervisord/diagnosis/Makefile.inc
include supervisord/cron/Makefile.inc
include supervisord/alert/Makefile.inc
include supervisord/dispatch/Makefile.inc
include supervisord/jobs/Makefile.inc
include supervisord/service/Makefile.inc
include supervisord/pool/Makefile.inc
include supervisord/store/Makefile.inc
include supervisord/config/Makefile.inc
include supervisord/launcher/Makefile.inc
include supervisord/audit/Makefile.inc
include supervisord/base/Makefile.inc
