drover_supervisord_SOURCES += \
	supervisord/dispatch/attempts.c supervisord/dispatch/attempts.h \
	supervisord/dispatch/counters.h \
	supervisord/dispatch/dispatch.c supervisord/dispatch/dispatch.h \
	supervisord/dispatch/housekeeping.c supervisord/dispatch/housekeeping.h \
	supervisord/dispatch/lease.c supervisord/dispatch/lease.h \
	supervisord/dispatch/listen.h \
	supervisord/dispatch/output.c supervisord/dispatch/output.h \
	supervisord/dispatch/prune.c supervisord/dispatch/prune.h \
	supervisord/dispatch/queue.c supervisord/dispatch/queue.h \
	supervisord/dispatch/recover.c supervisord/dispatch/recover.h \
	supervisord/dispatch/unserved.c supervisord/dispatch/unserved.h \
	supervisord/dispatch/waiters.c supervisord/dispatch/waiters.h \
	supervisord/dispatch/workers.c supervisord/dispatch/workers.h
