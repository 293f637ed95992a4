noinst_LIBRARIES += libproto.a
PROTO_LIBS = libproto.a $(GLIB_LIBS) $(JANSSON_LIBS) $(MSGPACK_LIBS)

libproto_a_SOURCES = \
	proto/auditlog.c proto/auditlog.h \
	proto/clock.c proto/clock.h \
	proto/cron.c proto/cron.h proto/cron_next.c \
	proto/crontab.c proto/crontab.h \
	proto/schedule.c proto/schedule.h \
	proto/zone.c proto/zone.h \
	proto/dir.c proto/dir.h \
	proto/doctor.c proto/doctor.h \
	proto/envfile.c proto/envfile.h \
	proto/error.c proto/error.h \
	proto/field.c proto/field.h proto/field_check.c \
	proto/flags.c proto/flags.h \
	proto/job.c proto/job.h \
	proto/library.c proto/library.h \
	proto/owner.c proto/owner.h \
	proto/proc.c proto/proc.h \
	proto/record.c proto/record.h \
	proto/pidfile.c proto/pidfile.h \
	proto/requests.c proto/requests.h \
	proto/scan.c proto/scan.h \
	proto/settings.c proto/settings.h \
	proto/text.c proto/text.h \
	proto/timer.c proto/timer.h \
	proto/value.c proto/value.h \
	proto/wire.c proto/wire.h
