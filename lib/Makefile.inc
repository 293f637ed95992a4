noinst_LIBRARIES += libbase.a

libbase_a_SOURCES = \
	lib/base/clock.c lib/base/clock.h \
	lib/base/envfile.c lib/base/envfile.h \
	lib/base/error.c lib/base/error.h \
	lib/base/mail.c lib/base/mail.h \
	lib/base/text.c lib/base/text.h \
	lib/base/timer.c lib/base/timer.h \
	lib/base/url.c lib/base/url.h \
	lib/base/value.c lib/base/value.h \
	lib/cron/cron.c lib/cron/cron.h \
	lib/cron/ticks.c lib/cron/ticks.h \
	lib/cron/zone.c lib/cron/zone.h \
	lib/os/cgroup.c lib/os/cgroup.h \
	lib/os/fd_limit.c lib/os/fd_limit.h \
	lib/os/kill_loop.c lib/os/kill_loop.h \
	lib/os/library.c lib/os/library.h \
	lib/os/pidfile.c lib/os/pidfile.h \
	lib/os/proc.c lib/os/proc.h \
	lib/os/proctree.c lib/os/proctree.h \
	lib/os/rotating_log.c lib/os/rotating_log.h \
	lib/os/sd_notify.c lib/os/sd_notify.h \
	lib/os/shell.c lib/os/shell.h \
	lib/os/signal_name.c lib/os/signal_name.h \
	lib/os/socket.c lib/os/socket.h \
	lib/os/spawn.c lib/os/spawn.h \
	lib/os/user.c lib/os/user.h
