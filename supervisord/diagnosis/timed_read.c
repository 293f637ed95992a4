#include "supervisord/diagnosis/timed_read.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"

#define PATIENCE (4 * SECOND)
#define OVERDUE_MAX 32

struct inquiry {
	struct op op;
	const struct inquiry_type *type;
	json_t *args; /* a copy: the request may be answered and gone while the op runs */
	void *asker;
	struct event *timer;
	bool answered;
};

static int overdue; /* given up on, and still with the store */

static void
give_up(const struct inquiry_type *type, void *asker)
{
	g_autofree char *trouble =
	    g_strdup_printf("it has not answered a read for %s", duration_text(PATIENCE).s);

	type->answer(asker, NULL, store_error() ? store_error() : trouble, NULL);
}

static void
on_deadline(evutil_socket_t fd, short what, void *arg)
{
	struct inquiry *q = arg;

	q->answered = true;
	overdue++;
	give_up(q->type, q->asker);
}

static void
run(struct db *db, struct op *op)
{
	struct inquiry *q = (struct inquiry *)op;

	op->result = q->type->read(db, q->args, &op->error);
}

static void
done(struct op *op)
{
	struct inquiry *q = (struct inquiry *)op;

	event_free(q->timer);
	json_decref(q->args);
	if (q->answered)
		overdue--;
	else if (!op->error)
		q->type->answer(q->asker, g_steal_pointer(&op->result), NULL, NULL);
	else if (g_error_matches(op->error, DROVER_ERROR, ERR_NOT_FOUND))
		q->type->answer(q->asker, NULL, NULL, op->error);
	else
		q->type->answer(q->asker, NULL, op->error->message, NULL);
}

static const struct op_type plain_op = { THREAD_READER, .run = run, .done = done };
static const struct op_type urgent_op = { THREAD_HEARTBEAT, .run = run, .done = done };

void
inquire(const struct inquiry_type *type, const json_t *args, void *asker)
{
	if (store_error() || overdue >= (type->urgent ? 2 * OVERDUE_MAX : OVERDUE_MAX)) {
		give_up(type, asker);
		return;
	}

	struct inquiry *q = op_new(type->urgent ? &urgent_op : &plain_op, sizeof(*q), NULL);

	q->type = type;
	q->args = json_deep_copy(args);
	q->asker = asker;
	q->timer = evtimer_new(store_loop(), on_deadline, q);
	timer_set(q->timer, PATIENCE);
	op_post(&q->op);
}
