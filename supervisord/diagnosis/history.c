/* The method "history": the attempts of the last hour, day or week, in equal steps. */
#include "supervisord/dispatch/history.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/requests.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/store/store.h"

#define STEPS_MAX 96

/* In the order of history_periods. */
static const struct period {
	int64_t step, steps;
} periods[] = { { MINUTE, 60 }, { 15 * MINUTE, 96 }, { 2 * HOUR, 84 } };

struct reading {
	struct op op;
	const struct period *period;
	int64_t from;
	struct totals totals[STEPS_MAX];
};

static void
add_step(const struct cell *column, void *arg)
{
	struct reading *r = arg;

	if (column[0].n < r->period->steps)
		r->totals[column[0].n] = (struct totals){ column[1].n, column[2].n, column[3].n,
			column[4].n, column[5].n };
}

static void
read_history(struct db *db, struct op *op)
{
	struct reading *r = (struct reading *)op;
	int64_t step = r->period->step;

	r->from = (db->now / step + 1 - r->period->steps) * step;
	db_each(db, "history_read", ARGS(INT(r->from), INT(step)), add_step, r);
}

static json_t *
step_to_json(int64_t at, const struct totals *t)
{
	json_t *step = json_object();

	set_time(step, "at", at);
	set_int(step, "attempts", t->attempts);
	set_int(step, "succeeded", t->succeeded);
	set_int(step, "failed", t->failed);
	set_int(step, "avg_wait_ms", t->attempts ? t->wait / t->attempts : 0);
	set_int(step, "max_wait_ms", t->longest_wait);
	return step;
}

static void
history_done(struct op *op)
{
	struct reading *r = (struct reading *)op;
	struct totals *last = &r->totals[r->period->steps - 1];
	const struct totals *unsaved = history_unsaved();

	if (op->error)
		return;
	last->attempts += unsaved->attempts;
	last->succeeded += unsaved->succeeded;
	last->failed += unsaved->failed;
	last->wait += unsaved->wait;
	last->longest_wait = MAX(last->longest_wait, unsaved->longest_wait);

	json_t *steps = json_array();

	for (int64_t i = 0; i < r->period->steps; i++)
		json_array_append_new(
		    steps, step_to_json(r->from + i * r->period->step, &r->totals[i]));
	op->result = json_pack("{sI so}", "step_ms", (json_int_t)r->period->step, "steps", steps);
}

void
method_history(struct request *req)
{
	static const struct op_type type = { THREAD_READER, read_history, .done = history_done };
	struct reading *r = op_new(&type, sizeof *r, req);

	fields_fill(history_fields, req->args);
	r->period = &periods[text_index(history_periods, get_str(req->args, "period"))];
	op_post(&r->op);
}
