drover_supervisord_SOURCES += \
	supervisord/declared/declared.c supervisord/declared/declared.h \
	supervisord/declared/kind.h \
	supervisord/declared/queues.c \
	supervisord/declared/schedules.c \
	supervisord/declared/sync.c supervisord/declared/sync.h \
	supervisord/declared/tasks.c
