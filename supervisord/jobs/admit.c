#include "supervisord/jobs/admit.h"

#include "lib/base/clock.h"
#include "supervisord/jobs/announce.h"
#include "supervisord/jobs/debounce.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/followup.h"

static void
set_first_state(struct admission *a, int64_t now)
{
	struct new_job *row = &a->row;

	row->run_at = now + get_int(a->spec, a->debounce_key ? "debounce_ms" : "delay_ms", 0);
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

	if (admission_met_limit(row) || row->result == ADMIT_LOCK_IN_USE ||
	    row->result == ADMIT_DEBOUNCED)
		audit_add(db->audit, AUDIT_BACKPRESSURE,
		    admission_is_coalesced(a) ? "coalesced" : "rejected", a->who,
		    A_FIELDS(A_STR("queue", row->lane.queue), A_STR("name", row->name),
			A_INT_IF(admission_met_limit(row), "waiting_count", row->count),
			A_INT_IF(row->max_waiting, "max_waiting", row->max_waiting),
			A_INT_IF(row->max_pending, "max_pending", row->max_pending),
			A_STR("lock", row->result == ADMIT_LOCK_IN_USE ? row->lock : NULL),
			A_INT_IF(admission_is_coalesced(a), "returned_job_id", row->id)));
	if (row->result != ADMIT_OK)
		return;
	audit_add(db->audit, AUDIT_JOBS, "submitted", a->who,
	    A_FIELDS(A_INT("job_id", row->id), A_STR("name", row->name),
		A_STR("queue", row->lane.queue)));
	if (a->need.shell_jobs)
		audit_shell_job(db, a);
}

static void
assign_locks(struct db *db, struct new_job **rows, size_t n)
{
	g_autoptr(GPtrArray) locks = g_ptr_array_new();

	for (size_t i = 0; i < n; i++) {
		const struct new_job *row = rows[i];

		if (row->result == ADMIT_OK && !row->dry_run && row->state == JOB_BLOCKED &&
		    !row->after)
			g_ptr_array_add(locks, (char *)row->lock);
	}
	locks_assign(db, locks);
}

static void
store_jobs(struct db *db, const GPtrArray *list)
{
	g_autofree struct new_job **rows = g_new(struct new_job *, list->len);

	for (guint i = 0; i < list->len; i++) {
		struct admission *a = list->pdata[i];

		set_first_state(a, db->now);
		rows[i] = &a->row;
	}
	db_admit(db, rows, list->len);
	for (guint i = 0; i < list->len; i++) {
		const struct admission *a = list->pdata[i];
		const struct new_job *row = rows[i];

		if (row->dry_run || row->result != ADMIT_OK)
			continue;
		job_announce(db, &row->lane, row->state, row->priority, row->id);
		if (a->need.new_supervisor && json_object_get(a->spec, "expires_ms"))
			followup_add(db, (struct followup){ row->id, .action = FOLLOWUP_EXPIRE },
			    db->now + get_int(a->spec, "expires_ms", 0));
	}
	debounce_record(db, list);
	assign_locks(db, rows, list->len);
}

void
jobs_admit(struct db *db, struct admission **list, size_t n)
{
	g_autoptr(GPtrArray) pending = g_ptr_array_sized_new(n);

	ASSERT_WRITER_THREAD();
	for (size_t i = 0; i < n; i++)
		g_ptr_array_add(pending, list[i]);
	while (pending->len > 0) {
		g_autoptr(GPtrArray) to_store = g_ptr_array_sized_new(pending->len);
		g_autoptr(GPtrArray) current = pending;

		pending = g_ptr_array_new();
		debounce_apply(db, current, to_store, pending);
		if (to_store->len > 0)
			store_jobs(db, to_store);
	}
	for (size_t i = 0; i < n; i++)
		if (!list[i]->row.dry_run)
			audit_admission(db, list[i]);
}
