bin_PROGRAMS += drover-supervisord
drover_supervisord_LDADD = $(PROTO_LIBS) $(EVENT_LIBS) $(EVHTTP_LIBS) $(SQLITE_LIBS) -lm
drover_supervisord_LDFLAGS = $(AM_LDFLAGS) -pthread

drover_supervisord_SOURCES = \
	supervisord/directory.c supervisord/directory.h \
	supervisord/log.c supervisord/log.h \
	supervisord/main.c \
	supervisord/notify.c supervisord/notify.h \
	supervisord/options.c supervisord/options.h \
	supervisord/prometheus.c supervisord/prometheus.h \
	supervisord/reload.c supervisord/reload.h \
	supervisord/request.h \
	supervisord/restart.c supervisord/restart.h \
	supervisord/spawn.c supervisord/spawn.h \
	supervisord/supervisor.c supervisord/supervisor.h \
	supervisord/audit/audit.c supervisord/audit/audit.h \
	supervisord/config/config.c supervisord/config/config.h \
	supervisord/config/file.c supervisord/config/file.h \
	supervisord/config/ini.c supervisord/config/ini.h \
	supervisord/control/connection.c supervisord/control/connection.h \
	supervisord/control/exporter.c supervisord/control/exporter.h \
	supervisord/control/identity.c supervisord/control/identity.h \
	supervisord/control/listener.c supervisord/control/listener.h \
	supervisord/control/methods.c supervisord/control/methods.h \
	supervisord/control/metrics.c supervisord/control/metrics.h \
	supervisord/control/spared.c supervisord/control/spared.h \
	supervisord/control/status.c supervisord/control/status.h \
	supervisord/pool/attach.c \
	supervisord/pool/backoff.c supervisord/pool/backoff.h \
	supervisord/pool/launch.c \
	supervisord/pool/leftovers.c supervisord/pool/leftovers.h \
	supervisord/pool/orphans.c \
	supervisord/pool/pool.h \
	supervisord/pool/pools.c supervisord/pool/pools.h \
	supervisord/pool/process.c supervisord/pool/process.h \
	supervisord/pool/report.c \
	supervisord/pool/roster.c \
	supervisord/pool/seat.c supervisord/pool/seat.h

EXTRA_DIST += supervisord/init

include supervisord/cron/Makefile.inc
include supervisord/queue/Makefile.inc
include supervisord/store/Makefile.inc
include supervisord/queue/diagnosis/Makefile.inc
