drover_supervisord_SOURCES += \
	supervisord/queue/diagnosis/check.c supervisord/queue/diagnosis/check.h \
	supervisord/queue/diagnosis/doctor.c \
	supervisord/queue/diagnosis/explain.c supervisord/queue/diagnosis/explain.h \
	supervisord/queue/diagnosis/health.c \
	supervisord/queue/diagnosis/hosts.c \
	supervisord/queue/diagnosis/inquiry.c supervisord/queue/diagnosis/inquiry.h \
	supervisord/queue/diagnosis/locks.c \
	supervisord/queue/diagnosis/metrics.c \
	supervisord/queue/diagnosis/stats.c \
	supervisord/queue/diagnosis/survey.c supervisord/queue/diagnosis/survey.h \
	supervisord/queue/diagnosis/why.c

SQL_FILES += \
	supervisord/queue/diagnosis/diagnosis.sql \
	supervisord/queue/diagnosis/postgres/diagnosis.sql \
	supervisord/queue/diagnosis/sqlite/diagnosis.sql
