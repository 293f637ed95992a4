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

/* Locks the job's row.  Returns NULL if that is not possible, or if the job has moved since. */
static struct job *
reread_for_update(struct db *db, const struct job *seen)
{
	bool busy;
	struct job *job = job_read_for_update(db, seen->id, &busy);

	return job && job->state == seen->state && job->attempt == seen->attempt &&
		job->turn == seen->turn ?
	    job :
	    NULL;
}

/* from is the job that was first in line and has not started, or NULL.  False if a row is busy. */
static bool
hand_over(struct db *db, const struct job *from, const struct job *to)
{
	struct job *jobs[] = { reread_for_update(db, to),
		from ? reread_for_update(db, from) : NULL };

	if (!jobs[0] || (from && !jobs[1]))
		return false;
	jobs[0]->state = JOB_WAITING;
	if (from)
		jobs[1]->state = JOB_BLOCKED;
	jobs_write(db, jobs, from ? 2 : 1);
	db_exec(db, "lock_give", ARGS(TEXT(to->lock), INT(to->id)));
	job_announce(db, &to->lane, JOB_WAITING, to->priority, to->turn);
	return true;
}

/* Returns false if another transaction has one of the rows. */
static bool
try_assign(struct db *db, const char *lock)
{
	const struct job *owner = job_query(db, "lock_owner", ARGS(TEXT(lock)));

	if (owner && owner->started_at && !state_is_final(owner->state))
		return true;
	if (owner && owner->state != JOB_WAITING)
		owner = NULL;

	const struct job *next = job_query(db, "lock_waiters", ARGS(TEXT(lock), INT(1)));

	if (!owner)
		db_exec(db, "lock_free", ARGS(TEXT(lock)));
	return !next || (owner && !sorts_before(next, owner)) || hand_over(db, owner, next);
}

void
lock_assign(struct db *db, const char *lock)
{
	ASSERT_WRITER_THREAD();
	if (!db_int(db, "try_lock", ARGS(TEXT("lock"), TEXT(lock)), 0) || !try_assign(db, lock))
		recheck_lock_later(db, lock);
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
