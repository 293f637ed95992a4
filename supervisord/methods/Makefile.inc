drover_supervisord_SOURCES += \
	supervisord/methods/change.c \
	supervisord/methods/schedule_edit.c \
	supervisord/methods/schedule_import.c \
	supervisord/methods/schedule_show.c \
	supervisord/methods/submit.c \
	supervisord/methods/workflow.c
