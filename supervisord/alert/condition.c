#include "supervisord/alert/condition.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "supervisord/alert/direct.h"
#include "supervisord/alert/outbox.h"
#include "supervisord/alert/problems.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/base/state.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define STORE_TIMEOUT (3 * SECOND)

struct condition {
	notice_t *notice; /* the latest: a problem or a recovery */
	enum route route;
	int64_t raised_at; /* steady */

	/* The store may have the problem from an earlier run, so at first that is unknown. */
	enum {
		STORED_UNKNOWN,
		STORED_OPEN,
		STORED_CLOSED
	} stored;
	bool announced;	    /* the problem, as its subject now is, by either way */
	bool sent_directly; /* so if the store never learns of it, the recovery goes directly too */
	struct change *change; /* the op in flight */
};

struct change {
	struct op op;
	struct condition *condition; /* which only the loop touches */
	notice_t *notice;
	_Atomic enum announce announce;
	int64_t posted_at;
};

static GHashTable *conditions; /* by topic */
static int changes_in_flight;

static bool
is_problem(const notice_t *n)
{
	return n->event != EVENT_RECOVERED;
}

static void
announce_directly(struct condition *c)
{
	if (c->announced || !is_problem(c->notice))
		return;
	if (c->change)
		c->change->announce = ANNOUNCE_NEVER;
	c->announced = c->sent_directly = true;
	direct_send(c->notice);
}

static void
run_change(struct db *db, struct op *op)
{
	struct change *change = (struct change *)op;
	const char *node = local_host_for(db)->node;

	if (is_problem(change->notice))
		op->busy = !problem_open(db, node, change->notice, change->announce);
	else
		op->busy = !problem_close(db, node, change->notice);
}

static void
change_done(struct op *op)
{
	const struct change *change = (struct change *)op;
	struct condition *c = change->condition;

	c->change = NULL;
	changes_in_flight--;
	if (op->error) {
		if (supervisor.phase != PHASE_CLOSED)
			announce_directly(c);
		return;
	}
	c->stored = is_problem(change->notice) ? STORED_OPEN : STORED_CLOSED;
	c->announced |= g_str_equal(change->notice->subject, c->notice->subject);
}

static void
change_clear(struct op *op)
{
	notice_free(((struct change *)op)->notice);
}

static void
post_change(struct condition *c)
{
	static const struct op_type type = { THREAD_WRITER, run_change, .done = change_done,
		.clear = change_clear };

	c->change = op_new(&type, sizeof *c->change, NULL);
	c->change->condition = c;
	c->change->notice = notice_copy(c->notice);
	c->change->posted_at = steady_now();
	if (c->announced)
		c->change->announce = ANNOUNCE_NEVER;
	else
		c->change->announce = c->stored == STORED_OPEN ? ANNOUNCE_ALWAYS : ANNOUNCE_IF_NEW;
	changes_in_flight++;
	op_post(&c->change->op);
}

static void
report_problem(struct condition *c)
{
	bool is_late = c->change && steady_now() - c->change->posted_at > STORE_TIMEOUT;

	if (c->route != ROUTE_STORE || is_late || store_error() || !outbox_works())
		announce_directly(c);
	if (c->route != ROUTE_DIRECT && !c->change && !store_error() &&
	    (c->stored != STORED_OPEN || !c->announced))
		post_change(c);
}

static void
report_recovery(struct condition *c)
{
	if (c->change)
		return;
	if (c->sent_directly && c->stored != STORED_OPEN) {
		g_autoptr(notice_t) n = notice_copy(c->notice);

		notice_add_duration(n, steady_now() - c->raised_at);
		direct_send(n);
	}
	c->sent_directly = false;
	if (c->stored != STORED_CLOSED && !store_error())
		post_change(c);
}

static void
report(struct condition *c)
{
	if (subscribed_here(c->notice->problem))
		(is_problem(c->notice) ? report_problem : report_recovery)(c);
}

static void
condition_free(void *p)
{
	struct condition *c = p;

	notice_free(c->notice);
	g_free(c);
}

static struct condition *
update(const notice_t *n)
{
	ASSERT_LOOP_THREAD();
	if (!conditions)
		conditions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, condition_free);

	struct condition *c = g_hash_table_lookup(conditions, n->topic);

	if (!c)
		g_hash_table_insert(
		    conditions, g_strdup(n->topic), c = g_new0(struct condition, 1));
	if (is_problem(n) && !(c->notice && is_problem(c->notice)))
		c->raised_at = steady_now();
	if (c->notice && !g_str_equal(c->notice->subject, n->subject))
		c->announced = false;
	notice_free(c->notice);
	c->notice = notice_copy(n);
	return c;
}

void
condition_raise(const notice_t *problem, enum route route)
{
	struct condition *c = update(problem);

	c->route = route;
	report(c);
}

void
condition_clear(const notice_t *recovery)
{
	report(update(recovery));
}

/* Returns true for a condition that no alert asks for any more. */
static gboolean
report_or_forget(void *topic, void *value, void *arg)
{
	struct condition *c = value;

	report(c);
	return !c->change && !subscribed_here(c->notice->problem);
}

void
conditions_poll(void)
{
	if (conditions)
		g_hash_table_foreach_remove(conditions, report_or_forget, NULL);
}

bool
conditions_are_busy(void)
{
	return changes_in_flight > 0;
}

void
conditions_close(void)
{
	g_clear_pointer(&conditions, g_hash_table_unref);
}
