#include "supervisord/jobs/admit.h"

#include "lib/base/clock.h"
#include "supervisord/jobs/announce.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/transition.h"

static void
set_first_state(struct admission *a, int64_t now)
{
	struct new_job *row = &a->row;

	row->run_at = now + get_int(a->spec, "delay_ms", 0);
	if (row->run_at_is_fixed)
		time_parse(get_str(a->spec, "at"), &row->run_at, NULL);
	row->state = row->after ?
	    JOB_BLOCKED :
	    state_when_free(&(struct job){ .run_at = row->run_at, .lock = row->lock }, now);
}

static void
audit_shell_job(struct db *db, const struct admission *a)
{
	g_autofree char *shown = job_command_start(a->spec);
	const char *cwd = get_str(a->spec, "cwd");

	audit_add(db->audit, AUDIT_SHELL_JOBS, "submitted", a->who,
	    A_FIELDS(A_INT("job_id", a->row.id), A_STR("name", a->row.name),
		A_STR("cwd", cwd || job_task(a->spec) ? cwd : get_str(a->spec, "lock_path")),
		A_STR("command", shown)));
}

static void
audit_admission(struct db *db, const struct admission *a)
{
	const struct new_job *row = &a->row;

	if (admission_met_limit(row) || row->result == ADMIT_LOCK_IN_USE)
		audit_add(db->audit, AUDIT_BACKPRESSURE,
		    admission_is_coalesced(a) ? "coalesced" : "rejected", a->who,
		    A_FIELDS(A_STR("queue", row->lane.queue), A_STR("name", row->name),
			A_INT_IF(admission_met_limit(row), "waiting_count", row->count),
			A_INT_IF(row->max_waiting, "max_waiting", row->max_waiting),
			A_INT_IF(row->max_pending, "max_pending", row->max_pending),
			A_STR("lock", admission_met_limit(row) ? NULL : row->lock),
			A_INT_IF(admission_is_coalesced(a), "returned_job_id", row->id)));
	if (row->result != ADMIT_OK)
		return;
	audit_add(db->audit, AUDIT_JOBS, "submitted", a->who,
	    A_FIELDS(A_INT("job_id", row->id), A_STR("name", row->name),
		A_STR("queue", row->lane.queue)));
	if (a->need.shell_jobs)
		audit_shell_job(db, a);
}

/* Once for each lock, however many of the new jobs want it. */
static void
assign_locks(struct db *db, struct new_job **rows, size_t n)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < n; i++) {
		const struct new_job *row = rows[i];

		if (row->result == ADMIT_OK && !row->dry_run && row->state == JOB_BLOCKED &&
		    !row->after && g_hash_table_add(seen, (char *)row->lock))
			lock_assign(db, row->lock);
	}
}

void
jobs_admit(struct db *db, struct admission **list, size_t n)
{
	g_autofree struct new_job **rows = g_new(struct new_job *, n);

	ASSERT_WRITER_THREAD();
	if (n == 0)
		return;
	for (size_t i = 0; i < n; i++) {
		set_first_state(list[i], db->now);
		rows[i] = &list[i]->row;
	}
	db_admit(db, rows, n);
	for (size_t i = 0; i < n; i++) {
		const struct new_job *row = rows[i];

		if (row->dry_run)
			continue;
		audit_admission(db, list[i]);
		if (row->result == ADMIT_OK)
			job_announce(db, &row->lane, row->state, row->priority, row->id);
	}
	assign_locks(db, rows, n);
}
