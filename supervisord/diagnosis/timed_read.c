#include "supervisord/diagnosis/timed_read.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/base/state.h"

#define READ_TIMEOUT (4 * SECOND)
#define OVERDUE_MAX 32

struct timed_read {
	struct op op;
	const struct timed_read_type *type;
	json_t *args; /* a copy: the request may be answered and gone while the op runs */
	void *asker, *result;
	struct event *timer;
	bool answered;
};

static int overdue; /* given up on, and still with the store */

static void
give_up(const struct timed_read_type *type, void *asker)
{
	g_autofree char *failure =
	    g_strdup_printf("it has not answered a read for %s", duration_text(READ_TIMEOUT).s);

	type->answer(asker, NULL, store_error() ? store_error() : failure, NULL);
}

static void
on_deadline(evutil_socket_t fd, short what, void *arg)
{
	struct timed_read *r = arg;

	r->answered = true;
	overdue++;
	give_up(r->type, r->asker);
}

static void
run_read(struct db *db, struct op *op)
{
	struct timed_read *r = (struct timed_read *)op;

	g_clear_pointer(&r->result, r->type->free_result);
	r->result = r->type->read(db, r->args, &op->error);
}

static void
read_done(struct op *op)
{
	struct timed_read *r = (struct timed_read *)op;

	event_free(r->timer);
	json_decref(r->args);
	if (r->answered)
		overdue--;
	else if (!op->error)
		r->type->answer(r->asker, g_steal_pointer(&r->result), NULL, NULL);
	else if (g_error_matches(op->error, DROVER_ERROR, ERR_NOT_FOUND))
		r->type->answer(r->asker, NULL, NULL, op->error);
	else
		r->type->answer(r->asker, NULL, op->error->message, NULL);
	g_clear_pointer(&r->result, r->type->free_result);
}

static const struct op_type plain_op = { THREAD_READER, .run = run_read, .done = read_done };
static const struct op_type urgent_op = { THREAD_HEARTBEAT, .run = run_read, .done = read_done };

void
timed_read_start(const struct timed_read_type *type, const json_t *args, void *asker)
{
	if (store_error() || supervisor.phase == PHASE_CLOSED ||
	    overdue >= (type->urgent ? 2 * OVERDUE_MAX : OVERDUE_MAX)) {
		give_up(type, asker);
		return;
	}

	struct timed_read *r = op_new(type->urgent ? &urgent_op : &plain_op, sizeof(*r), NULL);

	r->type = type;
	r->args = json_deep_copy(args);
	r->asker = asker;
	r->timer = evtimer_new(store_loop(), on_deadline, r);
	timer_set(r->timer, READ_TIMEOUT);
	op_post(&r->op);
}
