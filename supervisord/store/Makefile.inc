drover_supervisord_SOURCES += \
	supervisord/store/backend.h \
	supervisord/store/batch.c supervisord/store/batch.h \
	supervisord/store/cell.c supervisord/store/cell.h \
	supervisord/store/clock.c supervisord/store/clock.h \
	supervisord/store/db.c supervisord/store/db.h \
	supervisord/store/followup.c supervisord/store/followup.h \
	supervisord/store/job.c supervisord/store/job.h \
	supervisord/store/lane.c supervisord/store/lane.h \
	supervisord/store/mailbox.c supervisord/store/mailbox.h \
	supervisord/store/new_job.c supervisord/store/new_job.h \
	supervisord/store/op.c supervisord/store/op.h \
	supervisord/store/runner.c supervisord/store/runner.h \
	supervisord/store/spec.c supervisord/store/spec.h \
	supervisord/store/statement.c supervisord/store/statement.h \
	supervisord/store/step_kind.h \
	supervisord/store/store.c supervisord/store/store.h \
	supervisord/store/tally.c supervisord/store/tally.h \
	supervisord/store/transaction.c supervisord/store/transaction.h \
	supervisord/store/postgres/admit.c supervisord/store/postgres/admit.h \
	supervisord/store/postgres/migrate.c supervisord/store/postgres/migrate.h \
	supervisord/store/postgres/pipeline.c supervisord/store/postgres/pipeline.h \
	supervisord/store/postgres/postgres.c supervisord/store/postgres/postgres.h \
	supervisord/store/postgres/pq.c supervisord/store/postgres/pq.h \
	supervisord/store/postgres/query.c supervisord/store/postgres/query.h \
	supervisord/store/sqlite/admit.c supervisord/store/sqlite/admit.h \
	supervisord/store/sqlite/files.c supervisord/store/sqlite/files.h \
	supervisord/store/sqlite/given.c supervisord/store/sqlite/given.h \
	supervisord/store/sqlite/sqlite.c supervisord/store/sqlite/sqlite.h

SQL_FILES += \
	supervisord/store/debounce.sql \
	supervisord/store/declarations.sql \
	supervisord/store/groups.sql \
	supervisord/store/history.sql \
	supervisord/store/jobs.sql \
	supervisord/store/queues.sql \
	supervisord/store/schedules.sql \
	supervisord/store/shell_permits.sql \
	supervisord/store/stats.sql \
	supervisord/store/tokens.sql \
	supervisord/store/views.sql \
	supervisord/store/window.sql \
	supervisord/store/workflows.sql \
	supervisord/store/postgres/admit.sql \
	supervisord/store/postgres/check.sql \
	supervisord/store/postgres/debounce.sql \
	supervisord/store/postgres/dialect.sql \
	supervisord/store/postgres/groups.sql \
	supervisord/store/postgres/released.sql \
	supervisord/store/postgres/schema.sql \
	supervisord/store/postgres/submit.sql \
	supervisord/store/postgres/window.sql \
	supervisord/store/postgres/workflows.sql \
	supervisord/store/sqlite/dialect.sql \
	supervisord/store/sqlite/groups.sql \
	supervisord/store/sqlite/released.sql \
	supervisord/store/sqlite/schema.sql \
	supervisord/store/sqlite/window.sql

nodist_drover_supervisord_SOURCES = statements.c
CLEANFILES += statements.c generated.sql
EXTRA_DIST += build-aux/embed-sql.awk $(SQL_FILES)

noinst_PROGRAMS = generate-sql
generate_sql_SOURCES = supervisord/store/postgres/generate_sql.c
generate_sql_LDADD = $(PROTO_LIBS)

generated.sql: generate-sql$(EXEEXT)
	$(AM_V_GEN)./generate-sql >$@.new
	$(AM_V_at)mv $@.new $@

statements.c: build-aux/embed-sql.awk $(SQL_FILES) generated.sql Makefile
	$(AM_V_GEN)(cd $(srcdir) && $(AWK) -f build-aux/embed-sql.awk $(SQL_FILES) -) \
	    <generated.sql >$@.new
	$(AM_V_at)mv $@.new $@
