drover_supervisord_SOURCES += \
	supervisord/config/config.c supervisord/config/config.h \
	supervisord/config/file.c supervisord/config/file.h \
	supervisord/config/ini.c supervisord/config/ini.h
