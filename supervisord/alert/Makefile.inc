drover_supervisord_SOURCES += \
	supervisord/alert/alert.c supervisord/alert/alert.h \
	supervisord/alert/condition.c supervisord/alert/condition.h \
	supervisord/alert/delivery.c supervisord/alert/delivery.h \
	supervisord/alert/direct.c supervisord/alert/direct.h \
	supervisord/alert/events.c supervisord/alert/events.h \
	supervisord/alert/gather.c supervisord/alert/gather.h \
	supervisord/alert/job_events.c supervisord/alert/job_events.h \
	supervisord/alert/job_mail.c supervisord/alert/job_mail.h \
	supervisord/alert/message.c supervisord/alert/message.h \
	supervisord/alert/notice.c supervisord/alert/notice.h \
	supervisord/alert/outbox.c supervisord/alert/outbox.h \
	supervisord/alert/outgoing.c supervisord/alert/outgoing.h \
	supervisord/alert/problems.c supervisord/alert/problems.h \
	supervisord/alert/schedule_events.c supervisord/alert/schedule_events.h \
	supervisord/alert/service_events.c supervisord/alert/service_events.h \
	supervisord/alert/subscriptions.c supervisord/alert/subscriptions.h

SQL_FILES += supervisord/alert/alert.sql
