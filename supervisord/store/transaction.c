#include "supervisord/store/transaction.h"
#include "lib/base/clock.h"
#include "supervisord/store/backend.h"
#include "supervisord/store/clock.h"
#include "supervisord/store/tally.h"

static bool
can_share_group(const struct op *a, const struct op *b)
{
	return a->type == b->type && a->type->run_many && !a->isolated && !b->isolated;
}

/* Runs the longest group that starts at g->first, and sets g->n to its length. */
static void
run_group(struct db *db, struct op_group *g)
{
	struct op *head = g->first->data;
	g_autoptr(GPtrArray) members = g_ptr_array_new();

	for (GList *l = g->first; l && (l == g->first || can_share_group(head, l->data));
	    l = l->next) {
		op_clear_outcome(l->data);
		g_ptr_array_add(members, l->data);
	}
	g->n = members->len;
	if (head->type->rank != RANK_CLAIM)
		db->just_added = NULL;
	if (head->type->run_many)
		head->type->run_many(db, (struct op **)members->pdata, members->len);
	else
		head->type->run(db, head);
}

struct op_group
transaction_run(struct db *db, GQueue *ops)
{
	ASSERT_STORE_THREAD();
	db->audit = audit_lines_new();
	db->began_at = steady_now();
	if (!db->fault)
		db->backend->begin(db);
	if (db->thread == THREAD_WRITER)
		store_clock_check(db);
	for (struct op_group g = { ops->head }; g.first && !db->fault;
	    g.first = g_list_nth(g.first, g.n)) {
		run_group(db, &g);
		if (db->fault)
			return g;
	}
	tally_write(db);
	if (!db->fault)
		db->backend->commit(db);
	return (struct op_group){ 0 };
}
