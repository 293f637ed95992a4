/* why: for one job, or for all that are not running. */
#include "supervisord/diagnosis/explain.h"
#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/jobs/local_host.h"

/* The jobs that share a reason.  One of them is explained: id, or else the first of lane. */
struct group {
	int64_t count, id;
	const struct tally *lane;
};

static json_t *
finding_to_json(struct finding f, int64_t id)
{
	json_t *map = json_object();

	json_object_set_new(map, "id", id ? json_integer(id) : json_null());
	set_str(map, "reason", reason_names[f.reason]);
	set_str(map, "message", f.message);
	set_str(map, "command", f.command);
	return map;
}

static json_t *
read_one(struct db *db, const json_t *args, GError **err)
{
	int64_t id = get_int(args, "id", 0);
	struct job *job = job_read(db, id);

	if (!job) {
		no_such_job(id, err);
		return NULL;
	}

	struct survey s = survey_take(db);
	json_t *result = finding_to_json(explain_job(&s, job), id);

	set_str(result, "state", job_state_names[job->state]);
	return result;
}

static void
group_waiting(const struct survey *s, struct group *groups)
{
	for (guint i = 0; i < s->tally->len; i++) {
		const struct tally *t = &g_array_index(s->tally, struct tally, i);

		if (t->jobs[JOB_WAITING] <= 0)
			continue;

		struct group *g = &groups[lane_prospect(s, &t->lane).reason];

		g->count += t->jobs[JOB_WAITING];
		if (!g->lane || t->jobs[JOB_WAITING] > g->lane->jobs[JOB_WAITING])
			g->lane = t;
	}
}

/* For the reasons that the tally cannot tell apart; at most of the jobs can have this one. */
static struct group
group_counted(struct db *db, const char *statement, int64_t most)
{
	g_autoptr(json_t) row = most > 0 ? db_row(db, statement, NULL) : NULL;

	return (struct group){ MIN(get_int(row, "jobs", 0), most), get_int(row, "id", 0) };
}

static struct group
group_known(struct db *db, const char *statement, int64_t count)
{
	return (struct group){ count, count > 0 ? db_int(db, statement, NULL, 0) : 0 };
}

static json_t *
read_all(struct db *db, const json_t *args, GError **err)
{
	struct survey s = survey_take(db);
	g_autoptr(json_t) counts = tally_counts(s.tally, NULL);
	int64_t blocked = get_int(counts, "blocked", 0), delayed = get_int(counts, "delayed", 0);
	struct group groups[REASONS] = { 0 };
	json_t *list = json_array();

	group_waiting(&s, groups);
	groups[REASON_GATE] = group_known(db, "first_paused", get_int(counts, "paused", 0));
	groups[REASON_DEPENDENCY] = group_counted(db, "dependent_jobs", blocked);
	groups[REASON_LOCK] =
	    group_known(db, "first_lock_bound", blocked - groups[REASON_DEPENDENCY].count);
	groups[REASON_BACKOFF] = group_counted(db, "backoff_jobs", delayed);
	groups[REASON_DELAY] =
	    group_known(db, "first_delayed", delayed - groups[REASON_BACKOFF].count);

	for (enum reason reason = 0; reason < REASONS; reason++) {
		struct group *g = &groups[reason];

		if (g->lane)
			g->id = get_int(lane_first(db, &g->lane->lane, INT64_MIN), "id", 0);

		struct job *job = g->count > 0 ? job_read(db, g->id) : NULL;

		if (!job)
			continue;

		/* A job that awaits a second look can still be filed under its last reason. */
		struct finding f =
		    g->lane ? explain_lane(&s, &g->lane->lane) : explain_job(&s, job);

		if (f.reason != reason)
			continue;

		json_t *group = finding_to_json(f, job->id);

		set_int(group, "count", g->count);
		json_array_append_new(list, group);
	}
	return json_pack("{so}", "groups", list);
}

static json_t *
blame_store(const char *trouble, int64_t id)
{
	g_autofree char *command = g_strconcat(local_host()->ctl, " doctor", NULL);
	g_autofree char *message = g_strdup_printf(
	    "no job can start while the store is away (%s); to check again: %s", trouble, command);
	json_t *map = finding_to_json((struct finding){ REASON_STORE, message, command }, id);

	if (id) {
		set_str(map, "state", "unknown");
		return map;
	}
	set_int(map, "count", 0);
	return json_pack("{s[o]}", "groups", map);
}

static void
answer(void *asker, json_t *result, const char *trouble, const GError *error)
{
	struct request *req = asker;

	req->answer(
	    req, trouble ? blame_store(trouble, get_int(req->args, "id", 0)) : result, error);
}

void
queue_why(struct request *req)
{
	static const struct inquiry_type one = { read_one, answer }, all = { read_all, answer };

	inquire(json_object_get(req->args, "id") ? &one : &all, req->args, req);
}
