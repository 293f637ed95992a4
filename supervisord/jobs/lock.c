#include "supervisord/jobs/lock.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/jobs/announce.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/recheck.h"
#include "supervisord/jobs/suspension.h"

static bool
sorts_before(const struct job *a, const struct job *b)
{
	return a->priority != b->priority ? a->priority < b->priority : a->turn < b->turn;
}

/* What is to become of one lock. */
struct contest {
	const char *lock;
	const struct job *owner, *next;
	bool is_ours; /* no other transaction is deciding on it */
};

struct contests {
	struct db *db;
	GHashTable *by_lock;
	GPtrArray *all;
};

static void
note_ours(const struct cell *column, void *by_lock)
{
	((struct contest *)g_hash_table_lookup(by_lock, column->p))->is_ours = true;
}

/* The first column says whether the job is the owner, or the first of those that are blocked. */
static void
note_contender(const struct cell *column, void *arg)
{
	struct contests *all = arg;
	struct job *job = db_keep(all->db, job_from_row(column + 1), (GDestroyNotify)job_free);
	struct contest *c = job->lock ? g_hash_table_lookup(all->by_lock, job->lock) : NULL;

	if (c)
		*(column->n ? &c->owner : &c->next) = job;
}

/* The jobs are read by a second statement, so that it sees what the locks' last users committed. */
static void
read_contests(struct contests *all, const GPtrArray *locks)
{
	g_autoptr(GArray) names = cells_new();

	for (guint i = 0; i < locks->len; i++) {
		if (g_hash_table_contains(all->by_lock, locks->pdata[i]))
			continue;

		struct contest *c = g_new0(struct contest, 1);

		c->lock = locks->pdata[i];
		g_ptr_array_add(all->all, c);
		g_hash_table_insert(all->by_lock, locks->pdata[i], c);
		cells_add(names, ARGS(TEXT(c->lock)));
	}
	db_each_of(all->db, "locks_try", names, all->all->len, note_ours, all->by_lock);
	db_each_of(all->db, "locks_contenders", names, all->all->len, note_contender, all);
}

/* Returns the contests whose lock goes to the next job, and frees the locks that have no owner. */
static GPtrArray *
decide(struct db *db, const GPtrArray *contests)
{
	GPtrArray *passing = g_ptr_array_new();
	g_autoptr(GArray) to_free = cells_new();

	for (guint i = 0; i < contests->len; i++) {
		struct contest *c = contests->pdata[i];

		if (!c->is_ours) {
			recheck_lock_later(db, c->lock);
			continue;
		}
		if (c->owner && c->owner->started_at && !state_is_final(c->owner->state))
			continue;
		if (c->owner && c->owner->state != JOB_WAITING)
			c->owner = NULL;
		if (!c->owner)
			cells_add(to_free, ARGS(TEXT(c->lock)));
		if (c->next && (!c->owner || sorts_before(c->next, c->owner)))
			g_ptr_array_add(passing, c);
	}
	db_many(db, "locks_free", to_free, to_free->len, NULL);
	return passing;
}

/* Locks the rows of the contests' jobs, as far as it can, and returns those jobs by id. */
static GHashTable *
lock_rows(struct db *db, const GPtrArray *passing)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < passing->len; i++) {
		const struct contest *c = passing->pdata[i];

		g_array_append_vals(ids, &c->next->id, 1);
		if (c->owner)
			g_array_append_vals(ids, &c->owner->id, 1);
	}
	return jobs_lock_by_id(db, ids);
}

/* NULL if the job's row could not be locked, or if the job has moved since it was seen. */
static struct job *
find_unmoved(GHashTable *locked, const struct job *seen)
{
	struct job *job = seen ? g_hash_table_lookup(locked, &seen->id) : NULL;

	return job && job->state == seen->state && job->attempt == seen->attempt &&
		job->turn == seen->turn ?
	    job :
	    NULL;
}

/* An owner here is a job that was first in line and has not started. */
static void
hand_over(struct db *db, const GPtrArray *passing)
{
	g_autoptr(GHashTable) locked = lock_rows(db, passing);
	g_autoptr(GPtrArray) moved = g_ptr_array_new();
	g_autoptr(GArray) owners = cells_new();

	for (guint i = 0; i < passing->len; i++) {
		const struct contest *c = passing->pdata[i];
		struct job *to = find_unmoved(locked, c->next),
			   *from = find_unmoved(locked, c->owner);

		if (!to || (c->owner && !from)) {
			recheck_lock_later(db, c->lock);
			continue;
		}
		to->state = JOB_WAITING;
		g_ptr_array_add(moved, to);
		if (from) {
			from->state = JOB_BLOCKED;
			g_ptr_array_add(moved, from);
		}
		cells_add(owners, ARGS(TEXT(c->lock), INT(to->id)));
		job_announce(db, &to->lane, JOB_WAITING, to->priority, to->turn);
	}
	db_many(db, "locks_give", owners, owners->len / 2, NULL);
	jobs_write(db, (struct job **)moved->pdata, moved->len);
}

void
locks_assign(struct db *db, const GPtrArray *locks)
{
	if (locks->len == 0)
		return;
	ASSERT_WRITER_THREAD();

	g_autoptr(GHashTable) by_lock = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) contests = g_ptr_array_new_with_free_func(g_free);

	read_contests(&(struct contests){ db, by_lock, contests }, locks);

	g_autoptr(GPtrArray) passing = decide(db, contests);

	if (passing->len > 0)
		hand_over(db, passing);
}

static const char *
conflict_advice(struct db *db, const struct job *job, const char *ctl)
{
	const char *cancel = db_printf(db, "end it with: %s cancel %" PRId64, ctl, job->id);

	if (job_is_held(db, job))
		return db_printf(db,
		    "it failed and is held; run it again with: %s retry %" PRId64 ", or %s", ctl,
		    job->id, cancel);
	if (job->state == JOB_PAUSED)
		return db_printf(db,
		    "let it go on with: %s approve %" PRId64 ", refuse with: %s reject %" PRId64
		    ", or %s",
		    ctl, job->id, ctl, job->id, cancel);
	return db_printf(db,
	    "queue behind it with --on-conflict wait, %s with: %s %s %" PRId64 ", or %s",
	    job->state == JOB_RUNNING ? "wait for it" : "see what holds it up", ctl,
	    job->state == JOB_RUNNING ? "wait" : "why", job->id, cancel);
}

bool
fail_lock_in_use(struct db *db, const char *lock, int64_t holder, GError **err)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const struct job *job = job_read(db, holder);

	if (!job)
		return fail(
		    err, ERR_LOCK_IN_USE, "the lock %s was in use a moment ago; try again", lock);
	return fail(err, ERR_LOCK_IN_USE,
	    "the lock %s is in use by %s (job %" PRId64 ", %s, %s %s ago); %s", lock, job->name,
	    job->id, job_state_names[job->state], job->started_at ? "started" : "submitted",
	    duration_text(db->now - (job->started_at ? job->started_at : job->created_at)).s,
	    conflict_advice(db, job, local->ctl));
}
