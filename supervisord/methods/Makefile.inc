drover_supervisord_SOURCES += \
	supervisord/methods/change.c \
	supervisord/methods/schedule.h \
	supervisord/methods/schedule_import.c \
	supervisord/methods/schedule_next.c \
	supervisord/methods/schedule_pause.c \
	supervisord/methods/schedule_remove.c \
	supervisord/methods/schedule_run.c \
	supervisord/methods/schedule_set.c \
	supervisord/methods/schedule_show.c \
	supervisord/methods/submit.c \
	supervisord/methods/workflow.c
