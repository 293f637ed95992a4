bin_PROGRAMS += droverctl
droverctl_LDADD = libproto.a libbase.a $(CTL_LIBS)

droverctl_SOURCES = \
	ctl/batch-read.c ctl/batch-send.c ctl/batch.h \
	ctl/call.c ctl/call.h \
	ctl/commands.c \
	ctl/ctl.h \
	ctl/follow.c ctl/follow.h \
	ctl/import/crontab.c ctl/import/crontab.h \
	ctl/interrupt.c ctl/interrupt.h \
	ctl/jobids.c ctl/jobids.h \
	ctl/jobspec.c ctl/jobspec.h \
	ctl/link.c ctl/link.h \
	ctl/listing.c ctl/listing.h \
	ctl/main.c \
	ctl/options.c \
	ctl/output.c ctl/output.h \
	ctl/progress.c ctl/progress.h \
	ctl/smoke-worker.c ctl/smoke.h \
	ctl/supervisor.c ctl/supervisor.h \
	ctl/table.c ctl/table.h \
	ctl/top-view.c ctl/top.h \
	ctl/views.h

droverctl_SOURCES += \
	ctl/cmd-approve.c \
	ctl/cmd-audit.c \
	ctl/cmd-change.c \
	ctl/cmd-complete.c \
	ctl/cmd-doctor.c \
	ctl/cmd-get.c \
	ctl/cmd-help.c \
	ctl/cmd-hosts.c \
	ctl/cmd-list.c \
	ctl/cmd-locks.c \
	ctl/cmd-logs.c \
	ctl/cmd-queue.c \
	ctl/cmd-restart.c \
	ctl/cmd-schedule.c ctl/cmd-schedule-import.c ctl/cmd-schedule-show.c ctl/schedule.h \
	ctl/cmd-smoke.c \
	ctl/cmd-start.c \
	ctl/cmd-stats.c \
	ctl/cmd-status.c \
	ctl/cmd-step.c \
	ctl/cmd-stop.c \
	ctl/cmd-submit.c \
	ctl/cmd-top.c \
	ctl/cmd-wait.c \
	ctl/cmd-why.c

bashcompdir = $(datadir)/bash-completion/completions
dist_bashcomp_DATA = ctl/droverctl.bash
