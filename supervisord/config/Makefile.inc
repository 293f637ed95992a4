# What reads the file and needs nothing else of the supervisor.  Tests link it too.
CONFIG_FILE_SOURCES = \
	supervisord/config/alert.c supervisord/config/alert.h \
	supervisord/config/file.c supervisord/config/file.h \
	supervisord/config/ini.c supervisord/config/ini.h \
	supervisord/config/pool.c supervisord/config/pool.h \
	supervisord/config/queue.c supervisord/config/queue.h \
	supervisord/config/schedule.c supervisord/config/schedule.h \
	supervisord/config/section.c supervisord/config/section.h \
	supervisord/config/service.c supervisord/config/service.h \
	supervisord/config/task.c supervisord/config/task.h \
	supervisord/config/task_keys.c supervisord/config/task_keys.h \
	supervisord/config/user.c supervisord/config/user.h

drover_supervisord_SOURCES += $(CONFIG_FILE_SOURCES) \
	supervisord/config/gateway.c supervisord/config/gateway.h \
	supervisord/config/config.c supervisord/config/config.h
