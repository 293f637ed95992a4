#include "supervisord/jobs/finish.h"

#include <inttypes.h>

#include "supervisord/base/log.h"
#include "supervisord/jobs/attempt_sums.h"
#include "supervisord/jobs/follow_up.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/need.h"
#include "supervisord/jobs/on_failure.h"
#include "supervisord/jobs/suspension.h"

#define ERROR_MAX 4000
#define SNOOZE_MIN 100 /* so that a handler that always snoozes cannot spin */

static void (*mail_hook)(struct db *db, struct finish *f);

void
attempts_set_mail_hook(void (*hook)(struct db *db, struct finish *f))
{
	mail_hook = hook;
}

struct finish
finish_init(struct job *job, const struct result *result, const char *host)
{
	/* The spec is decoded first, so that the original owns it and not the copy. */
	job_spec(job);
	return (struct finish){ *job, result, host };
}

/* A worker that reports "suspended" when the job has asked for no wait is snoozing it. */
static void
set_resume_time(struct db *db, struct job *job, struct ending *end)
{
	if (job->requested_outcome == OUTCOME_SUSPENDED) {
		struct suspension s = suspension_of(db, job);

		end->resume_at = s.kind == SUSPENDED_SLEEP ? s.until : 0;
	} else if (job->requested_outcome == NO_OUTCOME && end->outcome == OUTCOME_SUSPENDED) {
		end->resume_at = db->now + CLAMP(end->retry_after, SNOOZE_MIN, DURATION_MAX);
		suspension_set(db, job, (struct suspension){ SUSPENDED_SNOOZE });
	}
}

static bool
was_just_held(const struct finish *f)
{
	return f->job.state == JOB_PAUSED && f->job.error;
}

static bool
has_no_retry_code(struct finish *f)
{
	const json_t *code;
	size_t i;

	json_array_foreach (json_object_get(job_spec(&f->job), "no_retry_on"), i, code)
		if (f->result->exit_code.is_set &&
		    json_integer_value(code) == f->result->exit_code.value)
			return true;
	return false;
}

/* For a job that was claimed ahead, and whose start is on no record. */
static void
assume_start(struct db *db, struct finish *f, struct ending *end)
{
	f->job.started_at = db->now - CLAMP(f->result->duration, 0, DAY);
	if (end->outcome != OUTCOME_STALLED)
		return;
	end->outcome = OUTCOME_INTERRUPTED;
	end->error = "it was next in line when its host went down or was backed up, so it may not "
		     "have begun";
}

static void
choose_next_state(struct db *db, struct finish *f)
{
	struct ending end = f->result->end;
	struct retry_policy policy = { 0 };

	if (job_is_ahead(&f->job))
		assume_start(db, f, &end);
	if (end.outcome != OUTCOME_SUCCEEDED) {
		policy = retry_policy_of(job_spec(&f->job));
		end.chance = g_random_double();
		end.error = db_printf(
		    db, "%.*s", ERROR_MAX, end.error ? end.error : outcome_names[end.outcome]);
	}
	if (end.outcome == OUTCOME_FAILED && has_no_retry_code(f)) {
		end.outcome = OUTCOME_UNRECOVERABLE;
		end.error = db_printf(db, "%s; not run again, because of --no-retry-on", end.error);
	}
	set_resume_time(db, &f->job, &end);
	f->outcome = transition(&f->job, &policy, &end, db->now);
	f->error = f->job.error;
	if (was_just_held(f))
		suspension_set(db, &f->job, (struct suspension){ SUSPENDED_HOLD });
	if ((f->job.state == JOB_DEAD || was_just_held(f)) &&
	    (f->outcome == OUTCOME_STALLED || f->outcome == OUTCOME_INTERRUPTED ||
		f->outcome == OUTCOME_SUSPENDED))
		f->job.error = db_printf(db, "%s; not run again, because of %s", f->error,
		    policy.at_most_once ? "--at-most-once" : "--max-stalled");
}

static const char *
value_as_text(struct db *db, const json_t *value)
{
	if (!value || json_is_null(value))
		return NULL;
	GString *text = g_string_new(NULL);
	value_dump(text, value);
	return db_keep(db, g_string_free(text, false), g_free);
}

#define OPTIONAL_CELL(n) INT_IF((n).is_set, (n).value)
#define TOTAL_CELL(output) INT((output).is_known ? (output).total : -1)
#define TAIL_CELL(output) BLOB((output).tail, (output).tail_length)

/* Adds the attempt to cells and to sums, and writes its audit line. */
static void
add_attempt(struct db *db, GArray *cells, GHashTable *sums, const struct finish *f)
{
	const struct job *job = &f->job;
	const struct result *r = f->result;
	int64_t duration =
	    r->duration >= 0 ? MIN(r->duration, DURATION_MAX) : MAX(db->now - job->started_at, 0);

	cells_add(cells,
	    ARGS(INT(job->id), INT(job->attempt), TEXT(f->host), TEXT(outcome_names[f->outcome]),
		INT(job->started_at), INT(db->now), INT(duration), OPTIONAL_CELL(r->exit_code),
		OPTIONAL_CELL(r->signal), OPTIONAL_CELL(r->http_status), TEXT(f->error),
		TEXT(value_as_text(db, r->value)), TOTAL_CELL(r->out), TOTAL_CELL(r->err),
		TAIL_CELL(r->out), TAIL_CELL(r->err), OPTIONAL_CELL(r->cpu_ms),
		OPTIONAL_CELL(r->peak_memory), TEXT(r->run_as)));
	attempt_sums_add(sums, job->name, f->outcome, duration);
	log_debug("job %" PRId64 " (%s): attempt %" PRId64 " %s after %" PRId64
		  " ms; storing it as %s",
	    job->id, job->name, job->attempt, outcome_names[f->outcome], duration,
	    job_state_names[job->state]);
	audit_add(db->audit, AUDIT_JOBS, "finished", NULL,
	    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
		A_INT("attempt", job->attempt), A_STR("outcome", outcome_names[f->outcome]),
		A_STR("state", job_state_names[job->state]),
		A_INT_IF(r->exit_code.is_set, "exit_code", r->exit_code.value),
		A_INT("duration_ms", duration)));
}

/* Release 0.1 could not replay the wait that this attempt has begun. */
static void
keep_from_old_hosts(struct db *db, struct finish *f)
{
	struct need need = need_of_lane(&f->job.lane);

	if (need.new_supervisor ||
	    (f->outcome != OUTCOME_SUSPENDED && !suspension_of(db, &f->job).until))
		return;
	need.new_supervisor = true;
	job_set_need(db, &f->job, db_keep(db, need_to_text(&need), g_free));
}

void
attempts_finish(struct db *db, struct finish *list, size_t n)
{
	g_autofree struct job **jobs = g_new(struct job *, n);
	g_autoptr(GArray) cells = cells_new();
	g_autoptr(GHashTable) sums = attempt_sums_new();
	size_t rows = 0;

	ASSERT_STORE_THREAD();
	for (size_t i = 0; i < n; i++) {
		choose_next_state(db, &list[i]);
		jobs[i] = &list[i].job;
	}
	jobs_write(db, jobs, n);
	for (size_t i = 0; i < n; i++) {
		if (list[i].job.missed)
			continue;
		add_attempt(db, cells, sums, &list[i]);
		if (get_str(job_spec(&list[i].job), "mail_to"))
			mail_hook(db, &list[i]);
		if (list[i].outcome == OUTCOME_PAUSED && list[i].job.state == JOB_PAUSED)
			report_gate(db, &list[i].job);
		if (db->shared && !state_is_final(list[i].job.state))
			keep_from_old_hosts(db, &list[i]);
		rows++;
		db->news |= NEWS_ENDED;
	}
	db_many(db, "attempts_add", cells, rows, NULL);
	attempt_sums_write(db, sums);
	jobs_moved(db, jobs, n);
	for (size_t i = 0; i < n; i++)
		if (!list[i].job.missed && was_just_held(&list[i]))
			report_dead_job(db, &list[i].job);
	followups_run_own(db);
}

void
attempts_abandon(struct db *db, GPtrArray *jobs, enum outcome outcome, const char *error)
{
	const struct result result = { .end = { outcome, true, .error = error }, .duration = -1 };
	g_autofree struct finish *list = g_new(struct finish, jobs->len);

	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		list[i] = finish_init(job, &result, job->ran_on);
	}
	attempts_finish(db, list, jobs->len);
}
