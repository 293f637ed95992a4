#include "supervisord/dispatch/history.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define SAVE_PERIOD (10 * SECOND)
#define KEPT (8 * DAY)
#define WAIT_MAX (365 * DAY) /* so that a sum cannot overflow */

struct save {
	struct op op;
	struct totals totals;
};

static struct totals unsaved;
static int64_t save_at; /* steady */
static bool saving;

void
history_add(const struct job *job, enum outcome outcome)
{
	int64_t wait = CLAMP(job->started_at - MAX(job->run_at, job->created_at), 0, WAIT_MAX);

	if (unsaved.attempts++ == 0)
		save_at = steady_now() + SAVE_PERIOD;
	unsaved.succeeded += outcome == OUTCOME_SUCCEEDED;
	unsaved.failed += outcome == OUTCOME_FAILED || outcome == OUTCOME_TIMED_OUT ||
	    outcome == OUTCOME_UNRECOVERABLE || outcome == OUTCOME_STALLED ||
	    outcome == OUTCOME_EVICTED;
	unsaved.wait += wait;
	unsaved.longest_wait = MAX(unsaved.longest_wait, wait);
}

const struct totals *
history_unsaved(void)
{
	return &unsaved;
}

static void
save_run(struct db *db, struct op *op)
{
	const struct totals *t = &((struct save *)op)->totals;
	const char *node = local_host_for(db)->node;

	db_send(db, "history_add",
	    ARGS(INT(db->now / MINUTE * MINUTE), TEXT(node), INT(t->attempts), INT(t->succeeded),
		INT(t->failed), INT(t->wait), INT(t->longest_wait)));
	db_send(db, "history_forget", ARGS(INT(db->now - KEPT)));
}

static void
save_done(struct op *op)
{
	const struct totals *t = &((struct save *)op)->totals;

	saving = false;
	save_at = steady_now() + SAVE_PERIOD;
	if (op->error && op->error->code != ERR_OUTCOME_UNKNOWN)
		return;
	unsaved.attempts -= t->attempts;
	unsaved.succeeded -= t->succeeded;
	unsaved.failed -= t->failed;
	unsaved.wait -= t->wait;
	if (unsaved.longest_wait == t->longest_wait)
		unsaved.longest_wait = 0;
}

void
history_save(void)
{
	static const struct op_type type = { THREAD_WRITER, save_run, .done = save_done };

	if (saving || unsaved.attempts == 0 || store_error())
		return;

	struct save *s = op_new(&type, sizeof *s, NULL);

	saving = true;
	s->totals = unsaved;
	op_post(&s->op);
}

void
history_tick(void)
{
	if (steady_now() >= save_at)
		history_save();
}
