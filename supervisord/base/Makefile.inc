drover_supervisord_SOURCES += \
	supervisord/base/advice.c supervisord/base/advice.h \
	supervisord/base/blocking.c supervisord/base/blocking.h \
	supervisord/base/environment.c supervisord/base/environment.h \
	supervisord/base/log.c supervisord/base/log.h \
	supervisord/base/progress.c supervisord/base/progress.h \
	supervisord/base/prometheus.c supervisord/base/prometheus.h \
	supervisord/base/request.c supervisord/base/request.h \
	supervisord/base/single_flight.h \
	supervisord/base/state.c supervisord/base/state.h \
	supervisord/base/token.c supervisord/base/token.h \
	supervisord/base/thread.c supervisord/base/thread.h
