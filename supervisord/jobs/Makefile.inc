drover_supervisord_SOURCES += \
	supervisord/jobs/admit.c supervisord/jobs/admit.h \
	supervisord/jobs/claim.c supervisord/jobs/claim.h \
	supervisord/jobs/dependencies.c \
	supervisord/jobs/filter.c supervisord/jobs/filter.h \
	supervisord/jobs/finish.c supervisord/jobs/finish.h \
	supervisord/jobs/heads.c supervisord/jobs/heads.h \
	supervisord/jobs/limits.c supervisord/jobs/limits.h \
	supervisord/jobs/local_host.c supervisord/jobs/local_host.h \
	supervisord/jobs/lock.c \
	supervisord/jobs/move.c supervisord/jobs/move.h \
	supervisord/jobs/roster.c supervisord/jobs/roster.h \
	supervisord/jobs/transition.c supervisord/jobs/transition.h \
	supervisord/jobs/view.c supervisord/jobs/view.h
