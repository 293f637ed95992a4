drover_supervisord_SOURCES += \
	supervisord/control/access.c supervisord/control/access.h \
	supervisord/control/call.c supervisord/control/call.h \
	supervisord/control/connection.c supervisord/control/connection.h \
	supervisord/control/connection_state.h \
	supervisord/control/directory.c supervisord/control/directory.h \
	supervisord/control/eviction.c supervisord/control/eviction.h \
	supervisord/control/exporter.c supervisord/control/exporter.h \
	supervisord/control/handover.c supervisord/control/handover.h \
	supervisord/control/identity.c supervisord/control/identity.h \
	supervisord/control/listener.c supervisord/control/listener.h \
	supervisord/control/load.c supervisord/control/load.h \
	supervisord/control/method.h \
	supervisord/control/openapi.c supervisord/control/openapi.h \
	supervisord/control/methods.c supervisord/control/methods.h \
	supervisord/control/outbox.c supervisord/control/outbox.h
