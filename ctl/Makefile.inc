bin_PROGRAMS += droverctl
droverctl_LDADD = libproto.a libbase.a $(CTL_LIBS)

SUPERVISOR_CONF_SOURCES = \
	ctl/import/python_ini.c ctl/import/python_ini.h \
	ctl/import/supervisor_conf.c ctl/import/supervisor_conf.h \
	ctl/import/supervisor_program.c ctl/import/supervisor_program.h \
	ctl/import/supervisor_section.c ctl/import/supervisor_section.h \
	ctl/import/supervisor_text.c ctl/import/supervisor_text.h

droverctl_SOURCES = \
	$(SUPERVISOR_CONF_SOURCES) \
	ctl/commands.c ctl/commands.h \
	ctl/import/crontab_advice.c ctl/import/crontab_advice.h \
	ctl/import/crontab_print.c ctl/import/crontab_print.h \
	ctl/main.c \
	ctl/cmd/alert.c \
	ctl/cmd/approve.c \
	ctl/cmd/audit.c \
	ctl/cmd/backup.c \
	ctl/cmd/change.c \
	ctl/cmd/complete.c \
	ctl/cmd/doctor.c \
	ctl/cmd/failures.c \
	ctl/cmd/get.c \
	ctl/cmd/help.c \
	ctl/cmd/hosts.c \
	ctl/cmd/list.c \
	ctl/cmd/locks.c \
	ctl/cmd/logs.c \
	ctl/cmd/progress.c \
	ctl/cmd/queue.c \
	ctl/cmd/restart.c \
	ctl/cmd/schedule.c \
	ctl/cmd/schedule_import.c \
	ctl/cmd/schedule_show.c \
	ctl/cmd/service.c \
	ctl/cmd/service_import.c \
	ctl/cmd/service_logs.c \
	ctl/cmd/send.c \
	ctl/cmd/smoke.c \
	ctl/cmd/smoke_worker.c ctl/cmd/smoke_worker.h \
	ctl/cmd/start.c \
	ctl/cmd/stats.c \
	ctl/cmd/status.c \
	ctl/cmd/step.c \
	ctl/cmd/stop.c \
	ctl/cmd/submit.c \
	ctl/cmd/suspend.c \
	ctl/cmd/token.c \
	ctl/cmd/top.c \
	ctl/cmd/wait.c \
	ctl/cmd/web.c \
	ctl/cmd/why.c \
	ctl/common/batch_read.c ctl/common/batch_read.h \
	ctl/common/batch_send.c ctl/common/batch_send.h \
	ctl/common/command.c ctl/common/command.h \
	ctl/common/command_line.c ctl/common/command_line.h \
	ctl/common/ctl.c ctl/common/ctl.h \
	ctl/common/each.c ctl/common/each.h \
	ctl/common/follow.c ctl/common/follow.h \
	ctl/common/in_job.c ctl/common/in_job.h \
	ctl/common/interrupt.c ctl/common/interrupt.h \
	ctl/common/job_ids.c ctl/common/job_ids.h \
	ctl/common/jobspec.c ctl/common/jobspec.h \
	ctl/common/keepers.c ctl/common/keepers.h \
	ctl/common/listing.c ctl/common/listing.h \
	ctl/common/supervisor.c ctl/common/supervisor.h \
	ctl/import/crontab.c ctl/import/crontab.h \
	ctl/ui/cells.c ctl/ui/cells.h \
	ctl/ui/check_view.c ctl/ui/check_view.h \
	ctl/ui/format.c ctl/ui/format.h \
	ctl/ui/job_view.c ctl/ui/job_view.h \
	ctl/ui/output.c ctl/ui/output.h \
	ctl/ui/progress.c ctl/ui/progress.h \
	ctl/ui/schedule_view.c ctl/ui/schedule_view.h \
	ctl/ui/service_view.c ctl/ui/service_view.h \
	ctl/ui/table.c ctl/ui/table.h \
	ctl/ui/terminal.c ctl/ui/terminal.h \
	ctl/ui/workflow_view.c ctl/ui/workflow_view.h \
	ctl/ui/top_view.c ctl/ui/top_view.h

bashcompdir = $(datadir)/bash-completion/completions
dist_bashcomp_DATA = ctl/droverctl.bash
