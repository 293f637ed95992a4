/* What the loop and the store threads both do with ops. */
#include "supervisord/store/op.h"

void
ops_push(GQueue *ops, struct op *op)
{
	g_queue_push_tail_link(ops, &op->link);
}

struct op *
ops_pop(GQueue *ops)
{
	GList *link = g_queue_pop_head_link(ops);

	return link ? link->data : NULL;
}

void
ops_move_all(GQueue *to, GQueue *from)
{
	if (!from->head)
		return;
	from->head->prev = to->tail;
	*(to->tail ? &to->tail->next : &to->head) = from->head;
	to->tail = from->tail;
	to->length += from->length;
	g_queue_init(from);
}

void
ops_move_matching(GQueue *to, GQueue *from, op_filter *matches)
{
	for (GList *link = from->head, *next; link; link = next) {
		next = link->next;
		if (!matches(link->data))
			continue;
		g_queue_unlink(from, link);
		g_queue_push_tail_link(to, link);
	}
}

void
op_clear_outcome(struct op *op)
{
	g_clear_pointer(&op->result, json_decref);
	g_clear_error(&op->error);
	op->busy = false;
}
