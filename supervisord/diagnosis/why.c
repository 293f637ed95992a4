/* The method "why": for one job, or for all that are not running, grouped by reason. */
#include "lib/base/text.h"
#include "supervisord/base/token.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/diagnosis/explain.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/tally.h"

/* The jobs that share a reason.  One of them is explained: id, or else the first of lane. */
struct group {
	int64_t count, id;
	const struct tally *lane;
};

static json_t *
explanation_to_json(struct explanation e, int64_t id)
{
	json_t *map = json_object();

	json_object_set_new(map, "id", id ? json_integer(id) : json_null());
	set_str(map, "reason", reason_names[e.reason]);
	set_str(map, "message", e.message);
	set_str(map, "command", e.command);
	return map;
}

static json_t *
group_to_json(struct explanation e, int64_t id, int64_t count)
{
	json_t *map = explanation_to_json(e, id);

	set_int(map, "count", count);
	return map;
}

static void *
read_one(struct db *db, const json_t *args, GError **err)
{
	int64_t id = get_int(args, "id", 0);
	struct job *job = job_read(db, id);

	if (!job) {
		no_such_job(id, err);
		return NULL;
	}

	struct snapshot s = snapshot_read(db);
	json_t *result = explanation_to_json(explain_job(&s, job), id);

	set_str(result, "state", job_state_names[job_shown_state(job)]);
	return result;
}

static void
group_waiting(const struct snapshot *s, struct group *groups)
{
	for (guint i = 0; i < s->tally->len; i++) {
		const struct tally *t = &g_array_index(s->tally, struct tally, i);

		if (t->jobs[JOB_WAITING] <= 0)
			continue;

		struct group *g = &groups[lane_status(s, &t->lane).reason];

		g->count += t->jobs[JOB_WAITING];
		if (!g->lane || t->jobs[JOB_WAITING] > g->lane->jobs[JOB_WAITING])
			g->lane = t;
	}
}

/* For a reason that the tally cannot tell from another.  The statement counts the jobs. */
static struct group
group_from_count(struct db *db, const char *statement, int64_t most)
{
	g_autoptr(json_t) row = most > 0 ? db_row(db, statement, NULL) : NULL;

	return (struct group){ MIN(get_int(row, "jobs", 0), most), get_int(row, "id", 0) };
}

/* For a reason whose count is known.  The statement finds its first job. */
static struct group
group_from_first(struct db *db, const char *statement, int64_t count)
{
	return (struct group){ count, count > 0 ? db_int(db, statement, NULL, 0) : 0 };
}

/* Jobs that sleep, await, join or are held.  Takes them off the counts of their states. */
static void
group_suspended(const struct snapshot *s, struct group *groups, int64_t *by_state)
{
	g_autoptr(json_t) kinds = db_rows(s->db, "suspended_jobs", NULL);
	const json_t *kind;
	size_t i;

	json_array_foreach (kinds, i, kind) {
		struct job *job = job_read(s->db, get_int(kind, "id", 0));

		if (!job)
			continue;

		struct group *g = &groups[explain_job(s, job).reason];

		*g = (struct group){ g->count + get_int(kind, "jobs", 0), job->id };
		by_state[job->state] -= get_int(kind, "jobs", 0);
	}
}

static void *
read_all(struct db *db, const json_t *args, GError **err)
{
	struct snapshot s = snapshot_read(db);
	int64_t jobs[JOB_STATES];
	struct explanation stuck = explain_stuck(&s);
	struct group groups[REASONS] = { 0 };
	json_t *list = json_array();

	for (enum job_state state = 0; state < JOB_STATES; state++)
		jobs[state] = tally_count(s.tally, NULL, state);
	group_suspended(&s, groups, jobs);
	group_waiting(&s, groups);
	/* Jobs that have a free slot are then not about to start. */
	if (stuck.message) {
		json_array_append_new(list, group_to_json(stuck, 0, groups[REASON_READY].count));
		groups[REASON_READY] = (struct group){ 0 };
	}
	groups[REASON_GATE] = group_from_first(db, "first_paused", jobs[JOB_PAUSED]);
	groups[REASON_DEPENDENCY] = group_from_count(db, "dependent_jobs", jobs[JOB_BLOCKED]);
	groups[REASON_LOCK] = group_from_first(
	    db, "first_lock_bound", jobs[JOB_BLOCKED] - groups[REASON_DEPENDENCY].count);
	groups[REASON_BACKOFF] = group_from_count(db, "backoff_jobs", jobs[JOB_DELAYED]);
	groups[REASON_DELAY] =
	    group_from_first(db, "first_delayed", jobs[JOB_DELAYED] - groups[REASON_BACKOFF].count);

	for (enum reason reason = 0; reason < REASONS; reason++) {
		struct group *g = &groups[reason];

		if (g->lane)
			g->id = lane_first_job(db, &g->lane->lane, INT64_MIN).id;

		struct job *job = g->count > 0 ? job_read(db, g->id) : NULL;

		if (!job)
			continue;

		/*
		 * A job with a recheck still to come may be counted under the reason that it had.
		 */
		struct explanation e =
		    g->lane ? explain_lane(&s, &g->lane->lane) : explain_job(&s, job);

		if (e.reason != reason)
			continue;

		json_array_append_new(list, group_to_json(e, job->id, g->count));
	}
	return json_pack("{so}", "groups", list);
}

static json_t *
explain_store_failure(const char *failure, int64_t id)
{
	g_autofree char *command = g_strconcat(local_host()->ctl, " doctor", NULL);
	g_autofree char *message = g_strdup_printf(
	    "no job can start while the store is away (%s); to check again: %s", failure, command);
	json_t *map =
	    explanation_to_json((struct explanation){ REASON_STORE, message, command }, id);

	if (id) {
		set_str(map, "state", "unknown");
		return map;
	}
	set_int(map, "count", 0);
	return json_pack("{s[o]}", "groups", map);
}

/* The full messages for these reasons name other jobs, which a token with bounds may not see. */
static void
hide_other_jobs(json_t *result)
{
	static const char *const messages[REASONS] = {
		[REASON_NO_SLOT] = "it waits for a free slot",
		[REASON_LIMIT] = "it is held back by a limit of its queue",
		[REASON_LOCK] = "it waits for its lock",
		[REASON_DEPENDENCY] = "it waits for the jobs that it runs after",
		[REASON_CHILDREN] = "it waits for its children",
	};
	int reason = text_index(reason_names, get_str(result, "reason"));

	if (reason < 0 || !messages[reason])
		return;
	set_str(result, "message", messages[reason]);
	set_str(result, "command", NULL);
}

static void
answer(void *asker, void *result, const char *failure, const GError *error)
{
	struct request *req = asker;

	if (result && req->peer->token && token_is_bounded(req->peer->token))
		hide_other_jobs(result);
	req->answer(req,
	    failure ? explain_store_failure(failure, get_int(req->args, "id", 0)) : result, error);
}

void
method_why(struct request *req)
{
	static const struct timed_read_type one = { read_one, answer, (GDestroyNotify)json_decref },
					    all = { read_all, answer, (GDestroyNotify)json_decref };

	timed_read_start(json_object_get(req->args, "id") ? &one : &all, req->args, req);
}
