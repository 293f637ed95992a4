/* The methods "queue.pause", "queue.resume", "queue.set" and "queue.list". */
#include "supervisord/methods/queue.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/jobs/ahead.h"
#include "supervisord/jobs/declaration.h"
#include "supervisord/jobs/limits.h"
#include "supervisord/jobs/pause.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

static json_t *
limits_to_json(const struct queue_limits *l)
{
	return json_pack("{ss sb so ss? so* ss*}", "queue", l->queue, "paused", l->paused,
	    "max_running", l->max_running ? json_integer(l->max_running) : json_null(), "rate",
	    l->rate, "group_max_running",
	    l->group_max_running ? json_integer(l->group_max_running) : NULL, "group_rate",
	    l->group_rate.text);
}

static json_t *
queue_to_json(struct db *db, const struct queue_limits *l)
{
	json_t *map = limits_to_json(l);

	if (!l->paused)
		return map;

	struct pause pause = pause_read(db, l->queue);

	set_time(map, "paused_at", l->paused_at);
	set_str(map, "paused_by", l->paused_by);
	set_time(map, "paused_until", pause.until);
	set_str(map, "paused_message", pause.message);
	return map;
}

static struct queue_limits
begin_change(struct db *db, const struct op *op)
{
	return limits_read_for_update(db, get_str(op->req->args, "queue"));
}

static json_t *
end_change(
    struct db *db, const struct queue_limits *l, const struct pause *pause, const struct peer *who)
{
	limits_write(db, l);
	if (pause)
		pause_write(db, l->queue, *pause);
	audit_add(db->audit, AUDIT_JOBS, "queue_changed", who,
	    A_FIELDS(A_STR("queue", l->queue), A_BOOL("paused", l->paused),
		A_STR("message", pause ? pause->message : NULL),
		A_STR("until", pause && pause->until ? time_text(pause->until).s : NULL),
		A_INT_IF(l->max_running, "max_running", l->max_running), A_STR("rate", l->rate),
		A_INT_IF(l->group_max_running, "group_max_running", l->group_max_running),
		A_STR("group_rate", l->group_rate.text)));

	json_t *result = queue_to_json(db, l);

	if (strpbrk(l->queue, "*?") &&
	    (l->paused || l->max_running || l->rate || l->group_max_running || l->group_rate.text))
		json_object_set_new(result, "warning",
		    value_printf(
			"a queue's name is not a pattern, so this holds only for a queue that "
			"is called %s",
			l->queue));
	return result;
}

/* The reply waits until each job that was claimed ahead has begun or been given back. */
struct recall_wait {
	struct waiter waiter;
	json_t *answer;
};

static void
run_recall_wait(struct db *db, struct op *op)
{
	struct recall_wait *w = (struct recall_wait *)op;
	const char *queue = get_str(op->req->args, "queue");

	w->waiter.satisfied = !db_int(db, "queue_has_jobs_ahead", ARGS(TEXT(queue)), 0);
	op->result = json_incref(w->answer);
}

/* At the deadline their host is silent, but may no longer start them. */
static void
answer_anyway(struct waiter *w)
{
	op_clear_outcome(&w->op);
	w->op.result = json_incref(((struct recall_wait *)w)->answer);
}

/* The change itself has been made, whatever became of this read. */
static void
recall_wait_done(struct op *op)
{
	if (op->error)
		answer_anyway((struct waiter *)op);
	else
		waiter_done(op);
}

static void
recall_wait_clear(struct op *op)
{
	json_decref(((struct recall_wait *)op)->answer);
}

static void
answer_after_recall(struct op *op)
{
	static const struct op_type type = { THREAD_READER, run_recall_wait,
		.done = recall_wait_done, .clear = recall_wait_clear };

	if (op->error)
		return;
	struct recall_wait *w =
	    waiter_new(&type, sizeof *w, g_steal_pointer(&op->req), answer_anyway);
	w->waiter.deadline = steady_now() + AHEAD_HOLD_MAX;
	w->answer = g_steal_pointer(&op->result);
	op_post(&w->waiter.op);
}

static void
run_pause(struct db *db, struct op *op)
{
	struct queue_limits limits = begin_change(db, op);
	const char *message = get_str(op->req->args, "message");
	int64_t length = get_int(op->req->args, "for_ms", 0);
	struct pause pause = limits.paused ? pause_read(db, limits.queue) : (struct pause){ 0 };

	pause.until = length ? db->now + length : 0;
	if (message)
		pause.message = *message ? db_printf(db, "%s", message) : NULL;
	/* A reason is shown with whoever gave it. */
	if (!limits.paused || message) {
		limits.paused_at = db->now;
		limits.paused_by = db_printf(db, "%s", op->req->peer->user);
	}
	limits.paused = true;
	op->result = end_change(db, &limits, &pause, op->req->peer);
}

void
method_queue_pause(struct request *req)
{
	static const struct op_type pause_op = { THREAD_WRITER, run_pause,
		.done = answer_after_recall };

	op_post_new(&pause_op, req);
}

static void
run_resume(struct db *db, struct op *op)
{
	struct queue_limits limits = begin_change(db, op);

	limits.paused = false;
	op->result = end_change(db, &limits, &(struct pause){ 0 }, op->req->peer);
}

void
method_queue_resume(struct request *req)
{
	static const struct op_type resume_op = { THREAD_WRITER, run_resume };

	op_post_new(&resume_op, req);
}

static void
change_limits(struct queue_limits *limits, const json_t *args)
{
	const char *rate = get_str(args, "rate");

	limits->max_running = get_int(args, "max_running", limits->max_running);
	if (rate)
		limits_set_rate(limits, rate);
	limits->group_max_running = get_int(args, "group_max_running", limits->group_max_running);
	if (get_str(args, "group_rate"))
		limits->group_rate = rate_from_text(get_str(args, "group_rate"));
}

/* A host of release 0.1 would start jobs without a group, which the limits hold for too. */
bool
queue_may_be_set(struct db *db, const json_t *args, GError **err)
{
	struct queue_limits asked = { 0 };

	change_limits(&asked, args);
	return !limits_are_for_groups(&asked) ||
	    roster_check_upgraded(db, "a limit for each group", err);
}

json_t *
queue_set(struct db *db, const json_t *args, const struct peer *who)
{
	struct queue_limits limits = limits_read_for_update(db, get_str(args, "queue"));

	change_limits(&limits, args);
	return end_change(db, &limits, NULL, who);
}

bool
queue_set_would_change(struct db *db, const json_t *args)
{
	struct queue_limits limits = limits_read(db, get_str(args, "queue"));
	g_autoptr(json_t) before = limits_to_json(&limits);

	change_limits(&limits, args);

	g_autoptr(json_t) after = limits_to_json(&limits);

	return !json_equal(before, after);
}

static void
run_set(struct db *db, struct op *op)
{
	if (queue_may_be_set(db, op->req->args, &op->error) &&
	    declarations_release(db, "queue", get_str(op->req->args, "queue"), &op->error))
		op->result = queue_set(db, op->req->args, op->req->peer);
}

void
method_queue_set(struct request *req)
{
	static const struct op_type set_op = { THREAD_WRITER, run_set,
		.done = answer_after_recall };
	g_autoptr(GError) err = NULL;

	if (json_object_size(req->args) > 1) {
		op_post_new(&set_op, req);
		return;
	}
	fail(&err, ERR_INVALID,
	    "nothing to set; give --max-running or --rate, or --group-max-running or --group-rate");
	req->answer(req, NULL, err);
}

/* A queue exists for as long as it has a job, a pause or a limit. */
static void
run_list(struct db *db, struct op *op)
{
	GTree *limited = limits_read_all(db);
	g_autoptr(GTree) names = g_tree_new((GCompareFunc)g_strcmp0);
	const GArray *tally = tally_read_as_shown(db);
	json_t *list = json_array();

	for (guint i = 0; i < tally->len; i++)
		g_tree_insert(
		    names, (char *)g_array_index(tally, struct tally, i).lane.queue, NULL);
	for (GTreeNode *n = g_tree_node_first(limited); n; n = g_tree_node_next(n))
		g_tree_insert(names, g_tree_node_key(n), NULL);
	for (GTreeNode *n = g_tree_node_first(names); n; n = g_tree_node_next(n)) {
		const char *queue = g_tree_node_key(n);
		const struct queue_limits *limits = g_tree_lookup(limited, queue);
		json_t *row = queue_to_json(db, limits ? limits : &(struct queue_limits){ queue });

		json_object_set_new(row, "jobs", tally_counts(tally, queue));
		json_array_append_new(list, row);
	}
	op->result = json_pack("{so}", "queues", list);
}

void
method_queue_list(struct request *req)
{
	static const struct op_type list_op = { THREAD_READER, run_list };

	op_post_new(&list_op, req);
}
