/* Admission on SQLite: the twin of drover.admit() in postgres/submit.sql. */
#include "supervisord/store/sqlite/sqlite.h"

static bool
is_full(struct db *db, struct new_job *e, int64_t limit, bool started_too)
{
	if (limit == 0)
		return false;

	g_autoptr(json_t) rivals = db_row(db, "rivals",
	    ARGS(TEXT(e->name), TEXT(e->lane.queue), INT(MAX(e->run_at, db->now)), INT(started_too),
		INT(MAX(limit, RIVALS_COUNTED))));

	e->count = get_int(rivals, "n", 0);
	e->id = get_int(rivals, "newest", 0);
	return e->count >= limit;
}

static enum admit_result
judge(struct db *db, struct new_job *e)
{
	const struct job *twin = e->key ? job_query(db, "key_holder", ARGS(TEXT(e->key))) : NULL;

	if (twin) {
		e->id = twin->id;
		return ADMIT_DUPLICATE;
	}
	if (e->after && (e->id = db_int(db, "missing_parent", ARGS(TEXT(e->after)), 0)))
		return ADMIT_NO_PARENT;
	if (is_full(db, e, e->max_waiting, false))
		return ADMIT_MAX_WAITING;
	if (is_full(db, e, e->max_pending, true))
		return ADMIT_MAX_PENDING;
	if (e->reject_if_locked && (e->id = db_int(db, "lock_user", ARGS(TEXT(e->lock)), 0)))
		return ADMIT_LOCK_IN_USE;
	e->id = 0;
	return ADMIT_OK;
}

void
sqlite_admit(struct db *db, struct new_job **entries, size_t n)
{
	int64_t last_id = db_int(db, "last_id", NULL, 0);

	for (size_t i = 0; i < n; i++) {
		struct new_job *e = entries[i];

		e->result = judge(db, e);
		if (e->result != ADMIT_OK) {
			const struct job *other = job_read(db, e->id);

			e->state = other ? other->state : e->state;
		} else if (!e->dry_run) {
			e->id = ++last_id;
			db_exec(db, "job_add", ARGS(NEW_JOB_CELLS(db, e), INT(e->id)));
		}
	}
}
