drover_supervisord_SOURCES += \
	supervisord/store/backend.h \
	supervisord/store/batch.c supervisord/store/batch.h \
	supervisord/store/clock.c supervisord/store/clock.h \
	supervisord/store/db.c supervisord/store/db.h \
	supervisord/store/job.c supervisord/store/job.h \
	supervisord/store/new_job.h \
	supervisord/store/spec.c supervisord/store/spec.h \
	supervisord/store/store.c supervisord/store/store.h \
	supervisord/store/tally.c supervisord/store/tally.h \
	supervisord/store/postgres/admit.c \
	supervisord/store/postgres/postgres.c supervisord/store/postgres/postgres.h \
	supervisord/store/postgres/pq.c supervisord/store/postgres/pq.h \
	supervisord/store/postgres/query.c \
	supervisord/store/postgres/trip.c \
	supervisord/store/sqlite/admit.c \
	supervisord/store/sqlite/sqlite.c supervisord/store/sqlite/sqlite.h

SQL_FILES += \
	supervisord/store/jobs.sql \
	supervisord/store/queues.sql \
	supervisord/store/schedules.sql \
	supervisord/store/views.sql \
	supervisord/store/postgres/dialect.sql \
	supervisord/store/postgres/schema.sql \
	supervisord/store/postgres/submit.sql \
	supervisord/store/sqlite/dialect.sql \
	supervisord/store/sqlite/schema.sql

nodist_drover_supervisord_SOURCES = statements.c
CLEANFILES += statements.c
EXTRA_DIST += build-aux/embed-sql.awk $(SQL_FILES)

statements.c: build-aux/embed-sql.awk $(SQL_FILES) Makefile
	$(AM_V_GEN)(cd $(srcdir) && $(AWK) -f build-aux/embed-sql.awk $(SQL_FILES)) >$@.new
	$(AM_V_at)mv $@.new $@
