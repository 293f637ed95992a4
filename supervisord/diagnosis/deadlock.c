/*
 * A waiter is a running job with a "wait" or "logs.wait" request in flight, known by the
 * DROVER_JOB_ID of the process that sent it.  Each unfinished job that it waits for has an
 * obstacle: one running job that must end first, or a number of places, any one of which would do.
 *
 * All waiters are taken to be stuck at first.  One is released if none of its obstacles consists
 * only of stuck waiters, and that is repeated until nothing changes.  Those that remain can be
 * freed only by each other.
 *
 * Jobs can also block each other with none of them running.  That is a cycle, and it always passes
 * through a job that joins its children.
 */
#include "supervisord/diagnosis/deadlock.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/os/proc.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/client_waits.h"
#include "supervisord/jobs/groups.h"
#include "supervisord/jobs/suspension.h"
#include "supervisord/jobs/window.h"

#define LATER_JOBS_MAX 20000
#define AWAITED_MAX 4 /* of each request's unfinished jobs, so many are looked at */
#define CHAIN_MAX 12  /* steps from a job to the one that blocks it */
#define JOINS_MAX 20  /* the oldest are looked at; one in a cycle soon is among them */
#define TIME_LIMIT 300

struct obstacle {
	enum {
		OBSTACLE_NONE,
		OBSTACLE_JOB,
		OBSTACLE_MAX_RUNNING,
		OBSTACLE_GROUP_MAX_RUNNING,
		OBSTACLE_SLOTS
	} kind;
	int64_t job;	  /* for OBSTACLE_JOB */
	const char *lock; /* if that is why the job must end first */
	struct lane lane; /* for the others */
	const char *group;
	int64_t places;
	int64_t awaited; /* the job that it holds up, or 0 */
};

struct waiter {
	const struct job *job;
	GArray *obstacles; /* NULL if there was no time to look, and it then stays stuck */
	bool stuck;
	const char *group; /* NULL unless its queue limits groups */
};

/* A blocked job, and what it waits for. */
struct link {
	const struct job *job, *blocker;
	const char *lock, *set; /* with neither, it runs after the blocker */
};

struct search {
	const struct snapshot *s;
	GArray *waiters; /* by id */
};

#define WAITER(search, i) (&g_array_index((search)->waiters, struct waiter, i))

static struct obstacle
lane_obstacle(const struct snapshot *s, const struct job *job)
{
	struct lane_status status = lane_status_for(s, &job->lane, job->id);

	if (status.reason == REASON_LIMIT && status.allowance.held == HELD_BY_MAX_RUNNING)
		return (struct obstacle){ OBSTACLE_MAX_RUNNING, .lane = job->lane,
			.places = status.limits->max_running };
	if (status.reason == REASON_LIMIT && status.allowance.held == HELD_BY_GROUP_MAX_RUNNING)
		return (struct obstacle){ OBSTACLE_GROUP_MAX_RUNNING, .lane = job->lane,
			.group = status.allowance.group,
			.places = status.limits->group_max_running };
	if (status.reason == REASON_NO_SLOT)
		return (
		    struct obstacle){ OBSTACLE_SLOTS, .lane = job->lane, .places = status.slots };
	return (struct obstacle){ OBSTACLE_NONE };
}

/* The blocker is NULL if the job awaits an event, or is about to go on. */
static struct link
link_from(struct db *db, const struct job *job)
{
	struct suspension at = suspension_of(db, job);

	if (at.kind == SUSPENDED_JOIN) {
		int64_t set = child_set_read(db, job->id, at.name).id;

		return (struct link){ job,
			job_read(db, db_int(db, "child_unfinished", ARGS(INT(set)), 0)),
			.set = at.name };
	}
	if (at.kind != NOT_SUSPENDED)
		return (struct link){ job };
	if (job->lock && !job->waits_for_parents)
		return (struct link){ job, job_query(db, "lock_owner", ARGS(TEXT(job->lock))),
			job->lock };
	return (
	    struct link){ job, job_read(db, db_int(db, "first_parent", ARGS(INT(job->id)), 0)) };
}

static struct obstacle
job_obstacle(const struct snapshot *s, const struct job *job)
{
	struct link last = { 0 };

	for (int i = 0; job && job->state == JOB_BLOCKED && i < CHAIN_MAX; i++) {
		last = link_from(s->db, job);
		job = last.blocker;
	}
	if (job && job->state == JOB_RUNNING)
		return (struct obstacle){ OBSTACLE_JOB, job->id, last.lock, .places = 1 };
	if (job && job->state == JOB_WAITING)
		return lane_obstacle(s, job);
	return (struct obstacle){ OBSTACLE_NONE };
}

static bool
is_part_of(const struct snapshot *s, const struct waiter *w, const struct obstacle *o)
{
	switch (o->kind) {
	case OBSTACLE_JOB:
		return w->job->id == o->job;
	case OBSTACLE_MAX_RUNNING:
		return g_str_equal(w->job->lane.queue, o->lane.queue);
	case OBSTACLE_GROUP_MAX_RUNNING:
		return g_str_equal(w->job->lane.queue, o->lane.queue) &&
		    g_strcmp0(w->group, o->group) == 0;
	case OBSTACLE_SLOTS:
		return job_may_occupy_slot(s, w->job, &o->lane);
	default:
		return false;
	}
}

/* If stuck waiters make up all of the obstacle, returns the first of them. */
static const struct waiter *
find_blocker(const struct search *search, const struct obstacle *o)
{
	const struct waiter *first = NULL;
	int64_t count = 0;

	for (guint i = 0; i < search->waiters->len; i++) {
		const struct waiter *w = WAITER(search, i);

		if (w->stuck && is_part_of(search->s, w, o) && count++ == 0)
			first = w;
	}
	return count >= o->places ? first : NULL;
}

static const struct obstacle *
lasting_obstacle(const struct search *search, const struct waiter *w)
{
	for (guint i = 0; w->obstacles && i < w->obstacles->len; i++)
		if (find_blocker(search, &g_array_index(w->obstacles, struct obstacle, i)))
			return &g_array_index(w->obstacles, struct obstacle, i);
	return NULL;
}

/* The job in which a process runs, or 0. */
static int64_t
job_of_process(local_host_t *local, pid_t pid)
{
	g_autofree char *id = pid > 0 ? proc_getenv(pid, "DROVER_JOB_ID") : NULL;
	g_autofree char *dir = id ? proc_getenv(pid, "DROVER_DIR") : NULL;

	return g_strcmp0(dir, local->dir) == 0 ? g_ascii_strtoll(id, NULL, 10) : 0;
}

/* With a filter, only the waiter and later jobs are looked at, as those that it made are. */
static GArray *
awaited_ids(struct db *db, const struct client_wait *wait, int64_t waiter)
{
	if (wait->ids)
		return db_ids(db, "first_unfinished",
		    ARGS(IDS(wait->ids->data, wait->ids->len), INT(AWAITED_MAX)));

	struct filter filter = filter_read(db, wait->filter, UNFINISHED, db->now);

	return window_oldest(
	    db, filter, (struct window){ waiter, waiter + LATER_JOBS_MAX }, AWAITED_MAX);
}

static void
add_obstacles(const struct snapshot *s, struct waiter *w, const struct client_wait *wait)
{
	g_autoptr(GArray) ids = awaited_ids(s->db, wait, w->job->id);

	if (!w->obstacles) {
		const struct queue_limits *limits = g_tree_lookup(s->limits, w->job->lane.queue);

		w->obstacles = db_array(s->db, sizeof(struct obstacle));
		w->group = group_allowance_of(s->db, limits, w->job->id).group;
	}
	for (guint i = 0; i < ids->len; i++) {
		int64_t id = g_array_index(ids, int64_t, i);
		struct obstacle o = job_obstacle(s, job_read(s->db, id));

		o.awaited = id;
		g_array_append_val(w->obstacles, o);
	}
}

static void
read_waiters(struct search *search)
{
	struct db *db = search->s->db;
	g_autoptr(GPtrArray) waits = client_waits_copy();
	g_autoptr(GArray) owners =
	    g_array_new(false, false, sizeof(int64_t)); /* one for each wait */
	int64_t deadline = steady_now() + TIME_LIMIT;

	if (waits->len == 0)
		return;
	for (guint i = 0; i < waits->len; i++) {
		const struct client_wait *wait = waits->pdata[i];
		int64_t id = job_of_process(local_host_for(db), wait->pid);

		g_array_append_val(owners, id);
	}

	GPtrArray *jobs = jobs_query(db, "running_among", ARGS(IDS(owners->data, owners->len)));

	for (guint k = 0; k < jobs->len; k++) {
		struct waiter w = { jobs->pdata[k], .stuck = true };

		for (guint i = 0; i < waits->len && (k == 0 || steady_now() < deadline); i++)
			if (g_array_index(owners, int64_t, i) == w.job->id)
				add_obstacles(search->s, &w, waits->pdata[i]);
		g_array_append_val(search->waiters, w);
	}
}

static struct search
find_stuck_waiters(const struct snapshot *s)
{
	struct search search = { s, db_array(s->db, sizeof(struct waiter)) };

	read_waiters(&search);
	for (bool released = true; released;) {
		released = false;
		for (guint i = 0; i < search.waiters->len; i++) {
			struct waiter *w = WAITER(&search, i);

			if (w->stuck && w->obstacles && !lasting_obstacle(&search, w)) {
				w->stuck = false;
				released = true;
			}
		}
	}
	return search;
}

/* The option of "queue set" that makes the obstacle, or NULL. */
static const char *
limit_option(const struct obstacle *o)
{
	if (o->kind == OBSTACLE_GROUP_MAX_RUNNING)
		return "--group-max-running";
	return o->kind == OBSTACLE_MAX_RUNNING ? "--max-running" : NULL;
}

static const char *
describe_obstacle(struct db *db, const struct obstacle *o, int64_t waiter)
{
	if (limit_option(o))
		return db_printf(db,
		    "cannot start while jobs that wait use up %s %" PRId64 " of queue %s",
		    limit_option(o), o->places, o->lane.queue);
	if (o->kind == OBSTACLE_SLOTS)
		return db_printf(db, "cannot start while jobs that wait hold %s",
		    o->places == 1 ? "the only slot" :
				     db_printf(db, "all %" PRId64 " slots", o->places));
	if (o->lock)
		return db_printf(
		    db, "cannot start while job %" PRId64 " holds lock %s", o->job, o->lock);
	if (o->awaited != o->job)
		return db_printf(db, "runs after job %" PRId64, o->job);
	return o->job == waiter ? "is itself" : "is waiting in turn";
}

static struct deadlock
describe(const struct search *search, const struct waiter *w)
{
	const struct obstacle *o = w ? lasting_obstacle(search, w) : NULL;
	const struct snapshot *s = search->s;

	if (!o)
		return (struct deadlock){ 0 };

	const char *what =
	    db_printf(s->db, "deadlock: job %" PRId64 " (%s) waits for job %" PRId64 ", which %s",
		w->job->id, w->job->name, o->awaited, describe_obstacle(s->db, o, w->job->id));
	const char *safe = db_keep(s->db, text_escape(what), g_free);

	if (!limit_option(o))
		return (struct deadlock){ db_printf(s->db, "%s; to break it", safe),
			db_printf(s->db, "%s cancel %" PRId64, s->ctl, w->job->id) };

	g_autofree char *queue = text_shell_word(o->lane.queue);

	return (struct deadlock){ db_printf(s->db, "%s; to make room for one more", safe),
		db_printf(s->db, "%s queue set %s %" PRId64 " -- %s", s->ctl, limit_option(o),
		    o->places + 1, queue) };
}

/* Cancelling a child lets its parent go on, and loses the least. */
static struct deadlock
describe_cycle(const struct snapshot *s, const struct link *cycle, int n)
{
	g_autoptr(GString) text = g_string_new(NULL);
	int64_t child = 0;

	g_string_printf(text, "deadlock: job %" PRId64 " (%s)", cycle->job->id, cycle->job->name);
	for (const struct link *l = cycle; l < cycle + n; l++) {
		g_string_append(text, l == cycle ? " " : ", which ");
		if (l->lock)
			g_string_append_printf(text, "waits for lock %s of", l->lock);
		else
			g_string_append(text, l->set ? "joins" : "runs after");
		g_string_append_printf(text, " job %" PRId64, l->blocker->id);
		if (l->set)
			child = MAX(child, l->blocker->id);
	}
	if (!child)
		return (struct deadlock){ 0 };

	g_autofree char *safe = text_escape(text->str);

	return (struct deadlock){ db_printf(s->db, "%s; to break it", safe),
		db_printf(s->db, "%s cancel %" PRId64, s->ctl, child) };
}

/* The cycle that the job is part of, or waits behind. */
static struct deadlock
find_cycle(const struct snapshot *s, const struct job *job)
{
	struct link chain[CHAIN_MAX];

	for (int n = 0; job && job->state == JOB_BLOCKED && n < CHAIN_MAX; n++) {
		chain[n] = link_from(s->db, job);
		job = chain[n].blocker;
		for (int i = 0; job && i <= n; i++)
			if (chain[i].job->id == job->id)
				return describe_cycle(s, &chain[i], n + 1 - i);
	}
	return (struct deadlock){ 0 };
}

static struct deadlock
find_any_cycle(const struct snapshot *s)
{
	struct deadlock found = { 0 };
	int64_t deadline = steady_now() + TIME_LIMIT;

	if (tally_count(s->tally, NULL, JOB_BLOCKED) < 2)
		return found;

	g_autoptr(GArray) ids = db_ids(s->db, "joining_oldest", ARGS(INT(JOINS_MAX)));

	for (guint i = 0; i < ids->len && !found.words && (i == 0 || steady_now() < deadline); i++)
		found = find_cycle(s, job_read(s->db, g_array_index(ids, int64_t, i)));
	return found;
}

struct deadlock
deadlock_any(const struct snapshot *s)
{
	struct search search = find_stuck_waiters(s);
	struct deadlock found = { 0 };

	for (guint i = 0; i < search.waiters->len && !found.words; i++)
		if (WAITER(&search, i)->stuck)
			found = describe(&search, WAITER(&search, i));
	return found.words ? found : find_any_cycle(s);
}

struct deadlock
deadlock_of_job(const struct snapshot *s, const struct job *job)
{
	struct search search = find_stuck_waiters(s);
	struct obstacle o = job_obstacle(s, search.waiters->len > 0 ? job : NULL);
	struct deadlock found = describe(&search, find_blocker(&search, &o));

	return found.words ? found : find_cycle(s, job);
}

struct deadlock
deadlock_of_lane(const struct snapshot *s, const struct lane *lane)
{
	return deadlock_of_job(s, &(struct job){ .state = JOB_WAITING, .lane = *lane });
}
