#include "supervisord/jobs/limits.h"
#include "lib/base/error.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

const json_t *
limits_find(const json_t *queues, const char *queue)
{
	for (size_t i = 0; i < json_array_size(queues); i++)
		if (str_is(json_array_get(queues, i), "queue", queue))
			return json_array_get(queues, i);
	return NULL;
}

static bool
rate_of(const json_t *limits, int64_t *count, int64_t *period)
{
	const char *rate = get_str(limits, "rate");

	return rate && rate_parse(rate, count, period, NULL) && *count > 0;
}

struct allowance
limits_allow(struct db *db, const json_t *limits, const GArray *tally)
{
	const char *queue = get_str(limits, "queue");
	struct allowance a = { INT64_MAX };
	int64_t most = get_int(limits, "max_running", 0), count, period;

	if (get_int(limits, "paused", 0))
		return (struct allowance){ 0, HELD_BY_PAUSE };
	if (most > 0)
		a.jobs = most - tally_count(tally, queue, JOB_RUNNING);
	if (a.jobs <= 0)
		return (struct allowance){ 0, HELD_BY_MAX_RUNNING };
	if (!rate_of(limits, &count, &period))
		return a;

	g_autoptr(json_t) starts =
	    db_row(db, "starts_since", ARGS(TEXT(queue), INT(db->now - period)));

	a.jobs = CLAMP(count - get_int(starts, "n", 0), 0, a.jobs);
	a.held = a.jobs == 0 ? HELD_BY_RATE : HELD_BY_NOTHING;
	a.more_at = get_int(starts, "first", db->now) + period;
	return a;
}

void
limits_spend(struct db *db, const json_t *limits, int64_t started)
{
	const char *queue = get_str(limits, "queue");
	int64_t count, period;

	if (started == 0 || !rate_of(limits, &count, &period))
		return;
	/* Twice the period, for a host whose transaction began before this one. */
	db_send(db, "starts_forget", ARGS(TEXT(queue), INT(db->now - 2 * period)));
	db_send(db, "starts_add", ARGS(TEXT(queue), INT(db->now), INT(started)));
}

static json_t *
show(const char *queue, const json_t *limits)
{
	int64_t most = get_int(limits, "max_running", 0);

	return json_pack("{ss sb so ss?}", "queue", queue, "paused",
	    get_int(limits, "paused", 0) != 0, "max_running",
	    most ? json_integer(most) : json_null(), "rate", get_str(limits, "rate"));
}

static void
run_change(struct db *db, struct op *op)
{
	const char *queue = get_str(op->req->args, "queue");
	int64_t count, period;

	db_exec(db, "queues_lock", NULL);
	db->no_queue_limits = false;

	g_autoptr(json_t) limits = db_row(db, "queue_read", ARGS(TEXT(queue)));

	if (!limits)
		limits = json_object();
	json_object_update(limits, op->req->args);
	if (!rate_of(limits, &count, &period)) {
		json_object_del(limits, "rate");
		db_exec(db, "starts_forget", ARGS(TEXT(queue), INT(INT64_MAX)));
	}

	int64_t paused = get_int(limits, "paused", 0), most = get_int(limits, "max_running", 0);
	const char *rate = get_str(limits, "rate");

	if (paused || most || rate)
		db_exec(db, "queue_write",
		    ARGS(TEXT(queue), INT(paused), INT_IF(most, most), TEXT(rate)));
	else
		db_exec(db, "queue_forget", ARGS(TEXT(queue)));
	audit_add(db->audit, AUDIT_JOBS, "queue_changed", op->req->peer,
	    A_FIELDS(A_STR("queue", queue), A_BOOL("paused", paused),
		A_INT_IF(most, "max_running", most), A_STR("rate", rate)));
	db->news |= NEWS_WORK;
	op->result = show(queue, limits);
}

static const struct op_type change_op = { THREAD_WRITER, run_change };

void
queue_pause(struct request *req)
{
	set_int(req->args, "paused", 1);
	op_post_new(&change_op, req);
}

void
queue_resume(struct request *req)
{
	set_int(req->args, "paused", 0);
	op_post_new(&change_op, req);
}

void
queue_set(struct request *req)
{
	g_autoptr(GError) err = NULL;

	if (json_object_size(req->args) > 1) {
		op_post_new(&change_op, req);
		return;
	}
	fail(&err, ERR_INVALID, "nothing to set; give --max-running or --rate");
	req->answer(req, NULL, err);
}

static void
run_list(struct db *db, struct op *op)
{
	g_autoptr(json_t) queues = db_rows(db, "queues", NULL);
	g_autoptr(GTree) names = g_tree_new((GCompareFunc)g_strcmp0);
	GArray *tally = tally_read(db);
	json_t *list = json_array();

	for (guint i = 0; i < tally->len; i++)
		g_tree_insert(
		    names, (char *)g_array_index(tally, struct tally, i).lane.queue, NULL);
	for (size_t i = 0; i < json_array_size(queues); i++)
		g_tree_insert(names, (char *)get_str(json_array_get(queues, i), "queue"), NULL);
	for (GTreeNode *n = g_tree_node_first(names); n; n = g_tree_node_next(n)) {
		const char *queue = g_tree_node_key(n);
		json_t *row = show(queue, limits_find(queues, queue));

		json_object_set_new(row, "jobs", tally_counts(tally, queue));
		json_array_append_new(list, row);
	}
	op->result = json_pack("{so}", "queues", list);
}

void
queue_list_queues(struct request *req)
{
	static const struct op_type list_op = { THREAD_READER, run_list };

	op_post_new(&list_op, req);
}
