/*
 * Locks.  Of the jobs that want one, only the one in its row can be waiting or running; the others
 * are blocked, and cost a claim nothing.  Until its first claim that job is merely first in line,
 * and gives way to one that sorts before it.
 */
#include "supervisord/jobs/move.h"

static bool
sorts_before(const struct job *a, const struct job *b)
{
	return a->priority != b->priority ? a->priority < b->priority : a->turn < b->turn;
}

/* The job with its row locked, if it is still as it was read. */
static struct job *
hold(struct db *db, const struct job *seen)
{
	bool busy;
	struct job *job = job_read_for_update(db, seen->id, &busy);

	return job && job->state == seen->state && job->attempt == seen->attempt &&
		job->turn == seen->turn ?
	    job :
	    NULL;
}

static bool
hand_over(struct db *db, const struct job *from, const struct job *to)
{
	struct job *jobs[] = { hold(db, to), from ? hold(db, from) : NULL };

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

static bool
settle(struct db *db, const char *lock)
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
lock_settle(struct db *db, const char *lock)
{
	if (!db_int(db, "try_lock", ARGS(TEXT("lock"), TEXT(lock)), 0) || !settle(db, lock))
		recheck_later(db, 0, lock);
}
