drover_supervisord_SOURCES += \
	supervisord/service/instance.c supervisord/service/instance.h \
	supervisord/service/keeper.c supervisord/service/keeper.h \
	supervisord/service/operation.c supervisord/service/operation.h \
	supervisord/service/record.c supervisord/service/record.h \
	supervisord/service/report.c supervisord/service/report.h \
	supervisord/service/service.c supervisord/service/service.h \
	supervisord/service/services.c supervisord/service/services.h \
	supervisord/service/sockets.c supervisord/service/sockets.h
