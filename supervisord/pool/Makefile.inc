drover_supervisord_SOURCES += \
	supervisord/pool/backoff.c supervisord/pool/backoff.h \
	supervisord/pool/crash_history.c supervisord/pool/crash_history.h \
	supervisord/pool/hooks.c supervisord/pool/hooks.h \
	supervisord/pool/instance.c supervisord/pool/instance.h \
	supervisord/pool/launch.c supervisord/pool/launch.h \
	supervisord/pool/leftovers.c supervisord/pool/leftovers.h \
	supervisord/pool/liveness.c supervisord/pool/liveness.h \
	supervisord/pool/log_writer.c supervisord/pool/log_writer.h \
	supervisord/pool/monitor.c supervisord/pool/monitor.h \
	supervisord/pool/orphans.c supervisord/pool/orphans.h \
	supervisord/pool/pool.c supervisord/pool/pool.h \
	supervisord/pool/pools.c supervisord/pool/pools.h \
	supervisord/pool/process.c supervisord/pool/process.h \
	supervisord/pool/report.c supervisord/pool/report.h \
	supervisord/pool/worker_record.c supervisord/pool/worker_record.h
