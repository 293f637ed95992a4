#include <string.h>

#include "lib/base/text.h"
#include "supervisord/dispatch/counters.h"
#include "supervisord/jobs/finish.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/store/store.h"

#define ERROR_MAX 4000
/* A result travels in one message with its job's params. */
#define RESULT_VALUES_MAX 15000

struct finish {
	struct op op;
	struct result result;
	void (*stored)(void *);
	void *arg;

	bool recorded, passed_on; /* the second, from the spare line to the writer */
	enum outcome outcome;
};

/* A result and its job's row, on their way through one transaction. */
struct record {
	struct job job;
	const struct result *result;
	struct finish *finish; /* or NULL */
	enum outcome outcome;
	const char *error;
};

struct result
result_from_report(const json_t *report)
{
	int outcome = text_index(outcome_names, get_str(report, "outcome"));
	bool known = outcome >= 0 && outcome <= OUTCOME_INTERRUPTED;

	return (struct result){
		.id = { get_int(report, "id", 0), get_int(report, "attempt", 0) },
		.end = { known ? outcome : OUTCOME_FAILED,
		    !json_is_false(json_object_get(report, "started")),
		    get_int(report, "retry_after_ms", 0),
		    known ? get_str(report, "error") :
			    "its worker reported no outcome that drover-protocol(7) knows" },
		.duration = get_int(report, "duration_ms", -1),
		.report = report,
	};
}

static void
decide(struct db *db, struct record *r)
{
	struct ending end = r->result->end;
	struct policy policy = { 0 };

	if (end.outcome != OUTCOME_SUCCEEDED) {
		policy = policy_of(job_spec(&r->job));
		end.chance = g_random_double();
		end.error = db_printf(
		    db, "%.*s", ERROR_MAX, end.error ? end.error : outcome_names[end.outcome]);
	}
	r->outcome = transition(&r->job, &policy, &end, db->now);
	r->error = r->job.error;
	if (r->job.state != JOB_DEAD ||
	    (r->outcome != OUTCOME_STALLED && r->outcome != OUTCOME_INTERRUPTED))
		return;
	r->job.error = db_printf(db, "%s; not run again, because of %s", r->error,
	    policy.at_most_once ? "--at-most-once" : "--max-stalled");
}

static struct cell
number(const json_t *report, const char *key)
{
	const json_t *value = json_object_get(report, key);

	return (struct cell)INT_IF(json_is_integer(value), json_integer_value(value));
}

static struct cell
tail(const json_t *report, const char *stream, size_t most)
{
	const json_t *value = json_object_get(report, stream);
	size_t len = json_string_length(value), kept = MIN(len, most);

	return (struct cell)BLOB(len ? json_string_value(value) + len - kept : NULL, kept);
}

/* Negative if no worker lived to say. */
static int64_t
total(const json_t *report, const char *stream, const char *key)
{
	int64_t sent = (int64_t)json_string_length(json_object_get(report, stream));

	if (!report || (sent == 0 && str_is(report, "outcome", "stalled")))
		return -1;
	return MAX(get_int(report, key, 0), sent);
}

static const char *
result_text(struct db *db, const json_t *report)
{
	const json_t *result = json_object_get(report, "result");

	if (!result || json_is_null(result))
		return NULL;
	if (!field_check(field_by_key(FIELD_TABLES(job_fields), "params"), result, NULL) ||
	    value_weigh(result).values > RESULT_VALUES_MAX)
		return "\"(too large to keep; see drover-protocol(7))\"";

	GString *text = g_string_new(NULL);

	value_dump(text, result);
	return db_keep(db, g_string_free(text, false), g_free);
}

static void
add_attempt(struct db *db, GArray *cells, const struct record *r, const char *host)
{
	const struct job *job = &r->job;
	const json_t *report = r->result->report;
	int64_t duration = r->result->duration >= 0 ? MIN(r->result->duration, DURATION_MAX) :
						      MAX(db->now - job->started_at, 0);
	struct cell exit_code = number(report, "exit_code");

	cells_add(cells,
	    ARGS(INT(job->id), INT(job->attempt), TEXT(host), TEXT(outcome_names[r->outcome]),
		INT(job->started_at), INT(db->now), INT(duration), exit_code,
		number(report, "signal"), number(report, "http_status"), TEXT(r->error),
		TEXT(result_text(db, report)), INT(total(report, "stdout", "stdout_bytes")),
		INT(total(report, "stderr", "stderr_bytes")), tail(report, "stdout", STDOUT_TAIL),
		tail(report, "stderr", STDERR_TAIL)));
	audit_add(db->audit, AUDIT_JOBS, "finished", NULL,
	    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
		A_INT("attempt", job->attempt), A_STR("outcome", outcome_names[r->outcome]),
		A_STR("state", job_state_names[job->state]),
		A_INT_IF(!exit_code.null, "exit_code", exit_code.n),
		A_INT("duration_ms", duration)));
}

static void
store_records(struct db *db, GArray *records)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(GPtrArray) jobs = g_ptr_array_sized_new(records->len);
	g_autoptr(GArray) cells = cells_new();
	size_t rows = 0;

	for (guint i = 0; i < records->len; i++) {
		struct record *r = &g_array_index(records, struct record, i);

		decide(db, r);
		g_ptr_array_add(jobs, &r->job);
	}
	jobs_write(db, (struct job **)jobs->pdata, jobs->len);
	for (guint i = 0; i < records->len; i++) {
		struct record *r = &g_array_index(records, struct record, i);

		if (r->job.missed)
			continue;
		add_attempt(db, cells, r, r->finish ? local->host : r->job.ran_on);
		rows++;
		db->news |= NEWS_ENDED;
		if (r->finish) {
			r->finish->recorded = true;
			r->finish->outcome = r->outcome;
		}
	}
	db_many(db, "attempts_add", cells, rows, NULL);
	jobs_moved(db, (struct job **)jobs->pdata, jobs->len);
}

/* The record has a copy of the job, since the transaction may have to be run again. */
static void
add_record(GArray *records, struct job *job, const struct result *result, struct finish *f)
{
	job_spec(job);
	g_array_append_vals(records, &(struct record){ *job, result, f }, 1);
}

void
finish_jobs(struct db *db, GPtrArray *jobs, enum outcome outcome, const char *error)
{
	g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct record));
	const struct result result = { .end = { outcome, true, .error = error }, .duration = -1 };

	for (guint i = 0; i < jobs->len; i++)
		add_record(records, jobs->pdata[i], &result, NULL);
	store_records(db, records);
}

static void
finish_from_row(struct db *db, struct finish *f)
{
	g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct record));
	struct job *job = job_read_for_update(db, f->result.id.job, &f->op.busy);

	if (!job || job->state != JOB_RUNNING || job->attempt != f->result.id.number)
		return;
	add_record(records, job, &f->result, f);
	store_records(db, records);
}

/* Most rows are as they were claimed, and are written unread.  The others are read first. */
static void
run_finishes(struct db *db, struct op **ops, size_t n)
{
	g_autoptr(GArray) records = g_array_sized_new(false, false, sizeof(struct record), n);

	for (size_t i = 0; i < n; i++) {
		struct finish *f = (struct finish *)ops[i];

		f->recorded = false;
		if (f->result.job && !f->op.isolated)
			add_record(records, f->result.job, &f->result, f);
	}
	store_records(db, records);
	for (size_t i = 0; i < n; i++) {
		struct finish *f = (struct finish *)ops[i];

		f->passed_on = !f->recorded && db->thread == THREAD_RESULTS;
		if (!f->recorded && !f->passed_on)
			finish_from_row(db, f);
	}
}

static void
finish_done(struct op *op)
{
	struct finish *f = (struct finish *)op;

	if (f->passed_on && !op->error) {
		op->may_offload = false;
		op_post(op);
		return;
	}
	op->result = json_object();
	if (f->recorded && !op->error && f->result.job)
		counters_note(f->result.job->lane.queue, f->outcome, MAX(f->result.duration, 0));
	if (f->stored)
		f->stored(f->arg);
}

void
finish(const struct result *result, struct request *req, void (*stored)(void *), void *arg)
{
	static const struct op_type finish_op = { THREAD_WRITER, .run_many = run_finishes,
		.done = finish_done, .rank = RANK_RESULT, .retry_forever = true };
	struct finish *f = op_new(&finish_op, sizeof *f, req);

	f->result = *result;
	f->stored = stored;
	f->arg = arg;
	f->op.cheap = result->job && !result->job->lock;
	/* A plain success touches nothing that is the writer's alone. */
	f->op.may_offload = f->op.cheap && result->end.outcome == OUTCOME_SUCCEEDED &&
	    result->job->requested_outcome == NO_OUTCOME && !result->job->schedule;
	op_post(&f->op);
}
