drover_supervisord_SOURCES += \
	supervisord/cron/cron.c supervisord/cron/cron.h \
	supervisord/cron/definition.c supervisord/cron/definition.h \
	supervisord/cron/fire.c supervisord/cron/fire.h \
	supervisord/cron/runs.c supervisord/cron/runs.h \
	supervisord/cron/schedule.c supervisord/cron/schedule.h \
	supervisord/cron/template.c supervisord/cron/template.h \
	supervisord/cron/view.c supervisord/cron/view.h
