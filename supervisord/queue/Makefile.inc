drover_supervisord_SOURCES += \
	supervisord/queue/admit.c supervisord/queue/admit.h \
	supervisord/queue/after.c \
	supervisord/queue/attempts.c supervisord/queue/attempts.h \
	supervisord/queue/change.c \
	supervisord/queue/chores.c supervisord/queue/chores.h \
	supervisord/queue/claim.c supervisord/queue/claim.h \
	supervisord/queue/counters.h \
	supervisord/queue/dispatch.c supervisord/queue/dispatch.h \
	supervisord/queue/filter.c supervisord/queue/filter.h \
	supervisord/queue/finish.c supervisord/queue/finish.h \
	supervisord/queue/guard.c supervisord/queue/guard.h \
	supervisord/queue/heads.c supervisord/queue/heads.h \
	supervisord/queue/lease.c supervisord/queue/lease.h \
	supervisord/queue/limit.c supervisord/queue/limit.h \
	supervisord/queue/listen.h \
	supervisord/queue/lock.c \
	supervisord/queue/move.c supervisord/queue/move.h \
	supervisord/queue/output.c supervisord/queue/output.h \
	supervisord/queue/prune.c supervisord/queue/prune.h \
	supervisord/queue/queue.c supervisord/queue/queue.h \
	supervisord/queue/recover.c supervisord/queue/recover.h \
	supervisord/queue/roster.c supervisord/queue/roster.h \
	supervisord/queue/site.c supervisord/queue/site.h \
	supervisord/queue/status.c \
	supervisord/queue/submit.c \
	supervisord/queue/transition.c supervisord/queue/transition.h \
	supervisord/queue/view.c supervisord/queue/view.h \
	supervisord/queue/wait.c supervisord/queue/wait.h \
	supervisord/queue/workers.c supervisord/queue/workers.h \
	supervisord/queue/workflow.c
