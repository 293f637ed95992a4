drover_supervisord_SOURCES += \
	supervisord/audit/audit.c supervisord/audit/audit.h
