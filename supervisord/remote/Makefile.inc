drover_supervisord_SOURCES += \
	supervisord/remote/auth.c supervisord/remote/auth.h \
	supervisord/remote/hook.c \
	supervisord/remote/methods.h \
	supervisord/remote/rights.c supervisord/remote/rights.h \
	supervisord/remote/secret_text.c supervisord/remote/secret_text.h \
	supervisord/remote/session.c supervisord/remote/session.h \
	supervisord/remote/subjects.c supervisord/remote/subjects.h \
	supervisord/remote/token_methods.c \
	supervisord/remote/worker_rights.c supervisord/remote/worker_rights.h
