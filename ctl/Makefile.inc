bin_PROGRAMS += droverctl
droverctl_LDADD = $(PROTO_LIBS)

droverctl_SOURCES = \
	ctl/call.c ctl/call.h \
	ctl/commands.c \
	ctl/ctl.h \
	ctl/interrupt.c ctl/interrupt.h \
	ctl/jobspec.c ctl/jobspec.h \
	ctl/link.c ctl/link.h \
	ctl/main.c \
	ctl/options.c \
	ctl/output.c ctl/output.h \
	ctl/progress.c ctl/progress.h \
	ctl/table.c ctl/table.h

droverctl_SOURCES += \
	ctl/cmd-help.c
