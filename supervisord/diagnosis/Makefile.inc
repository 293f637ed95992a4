drover_supervisord_SOURCES += \
	supervisord/diagnosis/check.c supervisord/diagnosis/check.h \
	supervisord/diagnosis/check_alerts.c \
	supervisord/diagnosis/check_declarations.c \
	supervisord/diagnosis/check_forgotten.c \
	supervisord/diagnosis/check_queue.c \
	supervisord/diagnosis/check_schedules.c \
	supervisord/diagnosis/check_services.c \
	supervisord/diagnosis/check_store.c \
	supervisord/diagnosis/check_supervisor.c \
	supervisord/diagnosis/check_workers.c \
	supervisord/diagnosis/checks.h \
	supervisord/diagnosis/deadlock.c supervisord/diagnosis/deadlock.h \
	supervisord/diagnosis/diagnosis.h \
	supervisord/diagnosis/doctor.c supervisord/diagnosis/doctor.h \
	supervisord/diagnosis/explain.c supervisord/diagnosis/explain.h \
	supervisord/diagnosis/health_watch.c supervisord/diagnosis/health_watch.h \
	supervisord/diagnosis/history.c \
	supervisord/diagnosis/hosts.c \
	supervisord/diagnosis/line.c supervisord/diagnosis/line.h \
	supervisord/diagnosis/locks.c \
	supervisord/diagnosis/metrics.c supervisord/diagnosis/metrics.h \
	supervisord/diagnosis/queue_metrics.c \
	supervisord/diagnosis/schedule_metrics.c \
	supervisord/diagnosis/service_metrics.c supervisord/diagnosis/service_metrics.h \
	supervisord/diagnosis/snapshot.c supervisord/diagnosis/snapshot.h \
	supervisord/diagnosis/stats.c \
	supervisord/diagnosis/status.c \
	supervisord/diagnosis/store_status.c \
	supervisord/diagnosis/timed_read.c supervisord/diagnosis/timed_read.h \
	supervisord/diagnosis/watchdog.c supervisord/diagnosis/watchdog.h \
	supervisord/diagnosis/why.c

SQL_FILES += \
	supervisord/diagnosis/diagnosis.sql \
	supervisord/diagnosis/postgres/diagnosis.sql \
	supervisord/diagnosis/sqlite/diagnosis.sql
