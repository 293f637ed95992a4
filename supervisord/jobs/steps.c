#include "supervisord/jobs/steps.h"

json_t *
step_read(struct db *db, const struct job *job, enum step_kind kind, const char *name)
{
	return db_row(db, "step_read", ARGS(INT(job->id), INT(kind), TEXT(name)));
}

void
step_add(struct db *db, const struct job *job, enum step_kind kind, const char *name,
    const json_t *text, bool truncated)
{
	db_exec(db, "step_add",
	    ARGS(INT(job->id), INT(kind), TEXT(name), INT(job->attempt), INT(db->now),
		INT(truncated),
		BLOB(text ? json_string_value(text) : "", json_string_length(text))));
}

bool
step_exists(struct db *db, const struct job *job, enum step_kind kind, const char *name)
{
	g_autoptr(json_t) step = step_read(db, job, kind, name);

	return step != NULL;
}

void
step_add_sleep(struct db *db, const struct job *job, const char *name, int64_t until)
{
	db_send(db, "step_add",
	    ARGS(INT(job->id), INT(STEP_SLEEP), TEXT(name), INT(job->attempt), INT(until),
		INT(false), BLOB("", 0)));
}
