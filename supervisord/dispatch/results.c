#include "supervisord/dispatch/results.h"

#include "lib/base/text.h"
#include "supervisord/dispatch/counters.h"
#include "supervisord/dispatch/history.h"
#include "supervisord/jobs/ahead.h"
#include "supervisord/jobs/run_as.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

/* A handler's value must fit into one message together with its job's params. */
#define RESULT_VALUES_MAX 15000

#define USE_A_FILE "; put large data in a file and return its path"

struct result_op {
	struct op op;
	struct pending_result pending;
	bool stored;
	bool needs_writer; /* the results thread could not store it */
	enum outcome outcome;
};

struct attempt_id
report_attempt_id(const json_t *report)
{
	return (struct attempt_id){ get_int(report, "id", 0), get_int(report, "attempt", 0) };
}

static struct optional_int
read_number(const json_t *report, const char *key)
{
	const json_t *value = json_object_get(report, key);

	return (struct optional_int){ json_is_integer(value), json_integer_value(value) };
}

static struct output
read_output(const json_t *report, const char *key, const char *total_key, size_t most, bool stalled)
{
	const json_t *sent = json_object_get(report, key);
	size_t length = json_string_length(sent), kept = MIN(length, most);

	return (struct output){
		/* A worker whose keeper died has no output to send, though there may be some. */
		.is_known = length > 0 || !stalled,
		.total = MAX(get_int(report, total_key, 0), (int64_t)length),
		.tail = length ? json_string_value(sent) + length - kept : NULL,
		.tail_length = kept,
	};
}

void
report_mark_unreadable(json_t *report, const GError *why)
{
	if (str_is(report, "outcome", outcome_names[OUTCOME_SUCCEEDED]) ||
	    !get_str(report, "outcome"))
		set_str(report, "outcome", outcome_names[OUTCOME_FAILED]);
	else if (get_str(report, "error"))
		return;
	json_object_set_new(
	    report, "error", value_printf("its result cannot be read: %s", why->message));
}

/* Returns why a handler's value cannot be kept, or NULL if it can. */
static const char *
check_value(const json_t *value)
{
	struct weight w = value ? value_weigh(value) : (struct weight){ 0 };

	if (w.bytes > PARAMS_MAX)
		return "its result is over 1 MiB as JSON" USE_A_FILE;
	if (w.values > RESULT_VALUES_MAX)
		return "its result has over " G_STRINGIFY(RESULT_VALUES_MAX) " values" USE_A_FILE;
	if (w.depth > JSON_DEPTH_MAX)
		return "its result is nested over " G_STRINGIFY(JSON_DEPTH_MAX) " deep; flatten it";
	return NULL;
}

static struct result
read_report(const json_t *report)
{
	int outcome = text_index(outcome_names, get_str(report, "outcome"));
	bool known =
	    (outcome >= 0 && outcome <= OUTCOME_INTERRUPTED) || outcome == OUTCOME_SUSPENDED;
	bool stalled = outcome == OUTCOME_STALLED;

	return (struct result){
		.end.outcome = known ? outcome : OUTCOME_FAILED,
		.end.started = !json_is_false(json_object_get(report, "started")),
		.end.retry_after = get_int(report, "retry_after_ms", 0),
		.end.error = known ? get_str(report, "error") :
				     "its worker reported no outcome that drover-protocol(7) knows",
		.duration = get_int(report, "duration_ms", -1),
		.exit_code = read_number(report, "exit_code"),
		.signal = read_number(report, "signal"),
		.http_status = read_number(report, "http_status"),
		.cpu_ms = read_number(report, "cpu_ms"),
		.peak_memory = read_number(report, "peak_memory"),
		.run_as = get_str(report, "run_as"),
		.out = read_output(report, "stdout", "stdout_bytes", STDOUT_TAIL, stalled),
		.err = read_output(report, "stderr", "stderr_bytes", STDERR_TAIL, stalled),
		.value = json_object_get(report, "result"),
	};
}

struct result
report_result(const json_t *report)
{
	struct result result = read_report(report);
	const char *refusal = check_value(result.value);

	if (refusal)
		result.value = NULL;
	if (refusal && result.end.outcome == OUTCOME_SUCCEEDED) {
		result.end.outcome = OUTCOME_FAILED;
		result.end.error = refusal;
	}
	return result;
}

static void
note_finish(struct result_op *r, const struct finish *f)
{
	r->stored = !f->job.missed;
	r->outcome = f->outcome;
}

static bool
can_skip_read(const struct result_op *r)
{
	return r->pending.job && !r->op.isolated;
}

/* Most rows are still as they were claimed, so they are written as a set without being read. */
static void
store_without_reading(struct db *db, struct result_op **ops, size_t n, const char *host)
{
	g_autofree struct finish *list = g_new(struct finish, n);
	size_t count = 0;

	for (size_t i = 0; i < n; i++)
		if (can_skip_read(ops[i]))
			list[count++] =
			    finish_init(ops[i]->pending.job, &ops[i]->pending.result, host);
	attempts_finish(db, list, count);
	for (size_t i = 0, k = 0; i < n; i++) {
		ops[i]->stored = false;
		if (can_skip_read(ops[i]))
			note_finish(ops[i], &list[k++]);
	}
}

static void
store_after_reading(struct db *db, struct result_op *r, const char *host)
{
	struct job *job = job_read_for_update(db, r->pending.id.job, &r->op.busy);

	if (!job || job->state != JOB_RUNNING || job->attempt != r->pending.id.number)
		return;
	if (r->pending.only_for_handler &&
	    (g_strcmp0(job->ran_on, host) != 0 ||
		!task_is_for_handler(local_host_for(db), need_of_lane(&job->lane).task)))
		return;
	if (job_is_ahead(job) && r->pending.job)
		job->started_at = r->pending.job->started_at;
	struct finish finish = finish_init(job, &r->pending.result, host);
	attempts_finish(db, &finish, 1);
	note_finish(r, &finish);
}

static void
run_results(struct db *db, struct op **list, size_t n)
{
	struct result_op **ops = (struct result_op **)list;
	const char *host = local_host_for(db)->host;

	store_without_reading(db, ops, n, host);
	for (size_t i = 0; i < n; i++) {
		ops[i]->needs_writer = !ops[i]->stored && db->thread == THREAD_RESULTS;
		if (!ops[i]->stored && !ops[i]->needs_writer)
			store_after_reading(db, ops[i], host);
	}
}

static void
result_done(struct op *op)
{
	const struct result_op *r = (struct result_op *)op;
	const struct pending_result *p = &r->pending;

	if (r->needs_writer && !op->error) {
		op->may_offload = false;
		op_post(op);
		return;
	}
	op->result = json_object();
	if (r->stored && !op->error && p->job) {
		counters_add(p->job->lane.queue, r->outcome, MAX(p->result.duration, 0));
		history_add(p->job, r->outcome);
	}
	if (p->on_stored)
		p->on_stored(p->arg);
}

void
result_store(const struct pending_result *p)
{
	static const struct op_type type = { THREAD_WRITER, .run_many = run_results,
		.done = result_done, .activity = "storing a job's result", .rank = RANK_RESULT,
		.retry_forever = true };
	struct result_op *r = op_new(&type, sizeof *r, p->req);

	r->pending = *p;
	r->op.cheap = p->job && !p->job->lock;
	/* A plain success makes no other job ready, which only the writer may do. */
	r->op.may_offload = r->op.cheap && p->result.end.outcome == OUTCOME_SUCCEEDED &&
	    p->job->requested_outcome == NO_OUTCOME && !p->job->schedule;
	op_post(&r->op);
}

struct unclaim_op {
	struct op op;
	int64_t job;
	void (*on_stored)(void *arg);
	void *arg;
};

static void
run_unclaims(struct db *db, struct op **ops, size_t n)
{
	GArray *ids = db_array(db, sizeof(int64_t));

	for (size_t i = 0; i < n; i++)
		g_array_append_val(ids, ((struct unclaim_op *)ops[i])->job);
	if (ahead_give_back(db, ids))
		return;
	/* They are then run one by one, so that only the job whose row is locked has to wait. */
	if (n > 1)
		db_retry_later(db);
	else
		ops[0]->busy = true;
}

static void
unclaim_done(struct op *op)
{
	const struct unclaim_op *u = (struct unclaim_op *)op;

	u->on_stored(u->arg);
}

void
unclaim_store(int64_t job, void (*on_stored)(void *arg), void *arg)
{
	static const struct op_type type = { THREAD_WRITER, .run_many = run_unclaims,
		.done = unclaim_done, .activity = "giving back a job that did not start",
		.rank = RANK_RESULT, .retry_forever = true };
	struct unclaim_op *u = op_new(&type, sizeof *u, NULL);

	*u = (struct unclaim_op){ u->op, job, on_stored, arg };
	u->op.cheap = true;
	op_post(&u->op);
}
