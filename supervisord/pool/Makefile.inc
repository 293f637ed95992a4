drover_supervisord_SOURCES += \
	supervisord/pool/attach.c \
	supervisord/pool/backoff.c supervisord/pool/backoff.h \
	supervisord/pool/instance.c supervisord/pool/instance.h \
	supervisord/pool/launch.c \
	supervisord/pool/leftovers.c supervisord/pool/leftovers.h \
	supervisord/pool/orphans.c \
	supervisord/pool/pool.h \
	supervisord/pool/pools.c supervisord/pool/pools.h \
	supervisord/pool/process.c supervisord/pool/process.h \
	supervisord/pool/report.c \
	supervisord/pool/worker_record.c
