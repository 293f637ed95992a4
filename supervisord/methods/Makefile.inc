drover_supervisord_SOURCES += \
	supervisord/methods/backup.c \
	supervisord/methods/alert.c \
	supervisord/methods/audit.c \
	supervisord/methods/cancel.c \
	supervisord/methods/change.c supervisord/methods/change.h \
	supervisord/methods/dependencies.c \
	supervisord/methods/edit.c \
	supervisord/methods/failures.c \
	supervisord/methods/get.c \
	supervisord/methods/in_job.c supervisord/methods/in_job.h \
	supervisord/methods/job_output.c \
	supervisord/methods/list.c \
	supervisord/methods/logs.c \
	supervisord/methods/methods.h \
	supervisord/methods/progress.c \
	supervisord/methods/prune.c \
	supervisord/methods/queue.c supervisord/methods/queue.h \
	supervisord/methods/read_files.c supervisord/methods/read_files.h \
	supervisord/methods/retry.c \
	supervisord/methods/schedule.h \
	supervisord/methods/schedule_import.c \
	supervisord/methods/schedule_next.c \
	supervisord/methods/schedule_pause.c \
	supervisord/methods/schedule_remove.c \
	supervisord/methods/schedule_run.c \
	supervisord/methods/schedule_set.c \
	supervisord/methods/schedule_show.c \
	supervisord/methods/service.c supervisord/methods/service.h \
	supervisord/methods/service_logs.c \
	supervisord/methods/submit.c \
	supervisord/methods/suspend.c \
	supervisord/methods/tasks.c \
	supervisord/methods/wait.c \
	supervisord/methods/worker.c \
	supervisord/methods/workflow.c
