noinst_LIBRARIES += libproto.a
PROTO_LIBS = libproto.a libbase.a $(GLIB_LIBS) $(JANSSON_LIBS) $(MSGPACK_LIBS)

libproto_a_SOURCES = \
	proto/client.c proto/client.h \
	proto/client_conn.c proto/client_conn.h \
	proto/courier.h \
	proto/doctor.c proto/doctor.h \
	proto/environment.c proto/environment.h \
	proto/field.c proto/field.h \
	proto/field_check.c \
	proto/field_parse.c \
	proto/flags.c proto/flags.h \
	proto/job.c proto/job.h \
	proto/job_check.c \
	proto/job_name.c \
	proto/job_redact.c \
	proto/launch.c proto/launch.h \
	proto/limits.c proto/limits.h \
	proto/requests.c proto/requests.h \
	proto/scan.c proto/scan.h \
	proto/schedule.c proto/schedule.h \
	proto/schedule_zone.c proto/schedule_zone.h \
	proto/service.c proto/service.h \
	proto/service_link.c proto/service_link.h \
	proto/settings.c proto/settings.h \
	proto/token.c proto/token.h \
	proto/wire.c proto/wire.h \
	proto/files/audit_history.c proto/files/audit_history.h \
	proto/files/audit_page.c proto/files/audit_page.h \
	proto/files/auditlog.c proto/files/auditlog.h \
	proto/files/dir.c proto/files/dir.h \
	proto/files/keeper_record.c proto/files/keeper_record.h \
	proto/files/log_file.c proto/files/log_file.h \
	proto/files/service_log.c proto/files/service_log.h
