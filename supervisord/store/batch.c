#include "supervisord/store/batch.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/base/log.h"
#include "supervisord/store/clock.h"
#include "supervisord/store/tally.h"

/* How long a client waits for a store that is away, for a lock, and for a commit's fate. */
#define AWAY_PATIENCE (2 * SECOND)
#define LOCK_PATIENCE (8 * SECOND)
#define DOUBT_PATIENCE (4 * SECOND)
#define PAUSE_MIN 4
#define PAUSE_MAX 400

static struct delivery *
delivery_new(const struct runner *r)
{
	struct delivery *d = g_new0(struct delivery, 1);

	d->line = r->line;
	return d;
}

static void
report_health(struct runner *r, const char *trouble)
{
	if (!trouble && !r->troubled)
		return;

	struct delivery *d = delivery_new(r);

	r->troubled = trouble != NULL;
	d->has_health = true;
	d->trouble = g_strdup(trouble);
	r->deliver(d);
}

static void
forget_outcome(struct op *op)
{
	g_clear_pointer(&op->result, json_decref);
	g_clear_error(&op->error);
	op->busy = false;
}

static void
give_up(struct runner *r, struct op *op, enum error_code code, const char *fmt, const char *why)
{
	struct delivery *d = delivery_new(r);

	forget_outcome(op);
	fail(&op->error, code, fmt, why);
	g_queue_push_tail_link(&d->ops, &op->link);
	r->deliver(d);
}

static int64_t
next_pause(struct runner *r)
{
	r->pause = CLAMP(r->pause * 2, PAUSE_MIN, PAUSE_MAX);
	return r->pause / 2 + g_random_int_range(0, (int)r->pause / 2 + 1);
}

static void
postpone(struct runner *r, struct op *op)
{
	if (g_queue_is_empty(&r->later))
		r->later_at = steady_now() + next_pause(r);
	g_queue_push_tail_link(&r->later, &op->link);
}

/* What the spare line gives up on goes back to the writer. */
static bool
is_patient(const struct op *op)
{
	return op->type->retry_forever && !op->offloaded;
}

static bool
can_wait(const struct op *op, int64_t patience)
{
	return is_patient(op) || steady_now() - op->posted_at < patience;
}

static void
step_out(struct runner *r, struct op *op)
{
	if (can_wait(op, LOCK_PATIENCE))
		postpone(r, op);
	else
		give_up(r, op, ERR_STORE_UNAVAILABLE,
		    "%s, so nothing was changed; \"droverctl doctor\" names it",
		    "another database connection holds a lock that this needs");
}

static struct op *
pop(GQueue *ops)
{
	GList *link = g_queue_pop_head_link(ops);

	return link ? link->data : NULL;
}

static void
on_down(struct runner *r, GQueue *ops)
{
	report_health(r, r->db->why);
	for (struct op *op; (op = pop(ops));) {
		/* A file that cannot be written will not mend itself in seconds. */
		if (can_wait(op, r->db->shared ? AWAY_PATIENCE : 0))
			postpone(r, op);
		else
			give_up(r, op, ERR_STORE_UNAVAILABLE,
			    "the store is unavailable (%s), so nothing was changed; mend that and "
			    "try again",
			    r->db->why);
	}
}

/* Ops of a kind that run as a set: n of them, from first on. */
struct group {
	GList *first;
	size_t n;
};

static void
run_group(struct db *db, struct group *g)
{
	struct op *head = g->first->data;
	g_autoptr(GPtrArray) set = g_ptr_array_new();

	for (GList *l = g->first; l; l = l->next) {
		struct op *op = l->data;

		if (op != head &&
		    (op->type != head->type || !op->type->run_many || op->isolated ||
			head->isolated))
			break;
		forget_outcome(op);
		g_ptr_array_add(set, op);
	}
	g->n = set->len;
	if (head->type->run_many)
		head->type->run_many(db, (struct op **)set->pdata, set->len);
	else
		head->type->run(db, head);
}

/* Returns the group that met a fault; an empty one if there was none, or it is nobody's. */
static struct group
transact(struct runner *r, GQueue *ops)
{
	struct db *db = r->db;

	db_reset(db);
	db->backend->connect(db);
	if (db->fault)
		db->fault = FAULT_DOWN;
	r->owed |= db->news;
	db->audit = audit_lines_new();
	db->began_at = steady_now();
	if (!db->fault)
		db->backend->begin(db);
	if (r->line == THREAD_WRITER)
		store_clock_read(db);
	for (struct group g = { ops->head }; g.first && !db->fault;
	     g.first = g_list_nth(g.first, g.n)) {
		run_group(db, &g);
		if (db->fault)
			return g;
	}
	tally_write(db);
	if (!db->fault)
		db->backend->commit(db);
	return (struct group){ 0 };
}

static void
on_committed(struct runner *r, GQueue *ops, struct delivery *d)
{
	d->news |= r->owed;
	r->owed = 0;
	if (r->line == THREAD_WRITER)
		store_clock_commit();
	for (struct op *op; (op = pop(ops));) {
		if (op->busy)
			step_out(r, op);
		else
			g_queue_push_tail_link(&d->ops, &op->link);
	}
	if (g_queue_is_empty(&r->later))
		r->pause = 0;
	r->deliver(d);
}

static void
answer_unknown(struct runner *r, GQueue *ops, bool all)
{
	for (GList *l = ops->head, *next; l; l = next) {
		struct op *op = l->data;

		next = l->next;
		if (!all && (is_patient(op) || op->type->rank == RANK_CLAIM))
			continue;
		g_queue_unlink(ops, l);
		give_up(r, op, ERR_OUTCOME_UNKNOWN,
		    "the store failed during the commit (%s), so this may or may not have been "
		    "done; "
		    "look before you repeat it",
		    r->db->why);
	}
}

static bool
is_overdue(const struct op *op)
{
	return op->type->rank != RANK_CLAIM && !can_wait(op, AWAY_PATIENCE);
}

/* Nothing else can be committed until a doubt is resolved, which may take the whole outage. */
static void
refuse_overdue(struct runner *r)
{
	GQueue overdue = G_QUEUE_INIT;

	r->withdraw(r, is_overdue, &overdue);
	on_down(r, &overdue);
}

/* Asks until the store can tell whether the commit happened.  False if it did not, or never told.
 */
static bool
resolve_doubt(struct runner *r, GQueue *ops)
{
	struct db *db = r->db;
	int64_t since = steady_now();

	while (db->shared) {
		db_reset(db);
		db->backend->connect(db);
		r->owed |= db->news;
		if (!db->fault)
			db->backend->begin(db);

		bool committed = !db->fault && db->backend->committed(db), known = !db->fault;

		db->backend->rollback(db);
		if (known)
			return committed;
		refuse_overdue(r);
		if (steady_now() - since > DOUBT_PATIENCE)
			answer_unknown(r, ops, false);
		if (!r->rest(next_pause(r)))
			break;
	}
	report_health(r, db->why);
	answer_unknown(r, ops, false);
	on_down(r, ops);
	return false;
}

/* Takes the one that is to blame out of the batch, or splits a set to find it. */
static void
blame(struct runner *r, GQueue *ops, struct group g)
{
	struct op *op = g.first->data;
	struct db *db = r->db;

	if (g.n > 1 || (op->type->run_many && !op->isolated)) {
		for (GList *l = g.first; g.n-- > 0; l = l->next)
			((struct op *)l->data)->isolated = true;
		return;
	}
	g_queue_unlink(ops, g.first);
	if (db->fault == FAULT_BUSY) {
		step_out(r, op);
	} else if (db->fault == FAULT_ABORTED) {
		struct delivery *d = delivery_new(r);

		g_queue_push_tail_link(&d->ops, &op->link);
		r->deliver(d);
	} else if (op->type->retry_forever) {
		if (r->pause < PAUSE_MAX)
			log_warn(
			    "the store refused a change, which will be tried again: %s", db->why);
		postpone(r, op);
	} else {
		log_warn("the store refused a request: %s", db->why);
		give_up(r, op, ERR_INTERNAL, "the store refused the request: %s", db->why);
	}
}

static void
attempt(struct runner *r, GQueue *ops)
{
	struct db *db = r->db;
	struct group culprit = transact(r, ops);
	enum fault fault = db->fault;

	if (fault == FAULT_NONE || fault == FAULT_IN_DOUBT) {
		struct delivery *d = delivery_new(r);

		d->audit = g_steal_pointer(&db->audit);
		d->news = db->news;
		db->backend->rollback(db);
		if (fault == FAULT_NONE || resolve_doubt(r, ops)) {
			/* On a full disk, a transaction that writes nothing proves nothing. */
			if (db->proven)
				report_health(r, NULL);
			on_committed(r, ops, d);
		} else {
			audit_lines_free(d->audit);
			g_free(d);
			/* What failed may have travelled with the commit, and would do so again. */
			db->prompt = true;
		}
		return;
	}
	db->backend->rollback(db);
	if (fault != FAULT_DOWN && db->late)
		db->prompt = true; /* once more, to see whose it is */
	else if (fault != FAULT_DOWN && culprit.n > 0)
		blame(r, ops, culprit);
	else if (fault == FAULT_BUSY)
		for (struct op *op; (op = pop(ops));)
			step_out(r, op);
	else
		on_down(r, ops);
}

void
batch_run(struct runner *r, GQueue *ops)
{
	while (!g_queue_is_empty(ops))
		attempt(r, ops);
	r->db->prompt = false;
	db_reset(r->db);
}
