#include "supervisord/jobs/fronts.h"

#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/jobs/local_host.h"

#define EXTRA_LANES 32 /* to read so many more than there are slots is cheaper than to choose */
#define UNUSED_FOR MINUTE

struct line {
	char *host;
	struct worker_info *worker;
	enum slot_kind kind;
	GTree *heads;
	guint shell_lanes;
	int64_t used_at;
	uint64_t used_in;
};

struct choice {
	struct db *db;
	lane_test *is_free;
	void *arg;
	GPtrArray *chosen;
	GHashTable *emptied;
};

static GList *lines;
static guint shell_lanes, grouped_lanes, shell_lanes_served;
static uint64_t claim_number;

static int
by_place(const void *pa, const void *pb)
{
	const struct head *a = pa, *b = pb;

	if (a->filed_priority != b->filed_priority)
		return a->filed_priority < b->filed_priority ? -1 : 1;
	if (a->filed_turn != b->filed_turn)
		return a->filed_turn < b->filed_turn ? -1 : 1;
	return (a > b) - (a < b);
}

static void
line_add_if_served(struct line *line, struct head *head)
{
	struct offer offer = { .info = line->worker, .kind = line->kind };

	if (!lane_is_on(&head->lane, line->host) || !offer_serves(&offer, &head->lane))
		return;
	g_tree_insert(line->heads, head, NULL);
	line->shell_lanes += need_of_lane(&head->lane).shell_jobs;
}

static void
unfile(struct head *head)
{
	struct need need = need_of_lane(&head->lane);

	for (GList *l = lines; l; l = l->next) {
		struct line *line = l->data;

		if (g_tree_remove(line->heads, head))
			line->shell_lanes -= need.shell_jobs;
	}
	shell_lanes -= need.shell_jobs;
	grouped_lanes -= need.grouped;
	head->is_filed = false;
}

static void
file(struct head *head)
{
	struct need need = need_of_lane(&head->lane);

	head->is_filed = true;
	head->filed_priority = head->priority;
	head->filed_turn = head->turn;
	shell_lanes += need.shell_jobs;
	grouped_lanes += need.grouped;
	for (GList *l = lines; l; l = l->next)
		line_add_if_served(l->data, head);
}

void
fronts_update(struct head *head)
{
	bool moved = head->priority != head->filed_priority || head->turn != head->filed_turn;

	if (head->is_filed && (head->empty || moved))
		unfile(head);
	if (!head->is_filed && !head->empty)
		file(head);
}

static struct line *
line_for(const struct offer *offer, const char *host, GHashTable *all)
{
	struct line *line;
	GHashTableIter i;
	void *head;

	for (GList *l = lines; l; l = l->next) {
		line = l->data;
		if (line->kind == offer->kind && workers_serve_alike(line->worker, offer->info) &&
		    strcmp(line->host, host) == 0)
			return line;
	}
	line = g_new(struct line, 1);
	*line = (struct line){ g_strdup(host), worker_info_copy(offer->info), offer->kind,
		g_tree_new(by_place) };
	for (g_hash_table_iter_init(&i, all); g_hash_table_iter_next(&i, &head, NULL);)
		if (((struct head *)head)->is_filed)
			line_add_if_served(line, head);
	lines = g_list_prepend(lines, line);
	return line;
}

static void
line_free(void *p)
{
	struct line *line = p;

	g_free(line->host);
	worker_info_unref(line->worker);
	g_tree_unref(line->heads);
	g_free(line);
}

static void
drop_unused_lines(int64_t now)
{
	for (GList *l = lines, *next; l; l = next) {
		next = l->next;
		if (now - ((struct line *)l->data)->used_at > UNUSED_FOR) {
			line_free(l->data);
			lines = g_list_delete_link(lines, l);
		}
	}
}

/* The columns are those of lanes_peek. */
static void
set_place(const struct cell *column, void *heads)
{
	struct head *head = g_ptr_array_index((GPtrArray *)heads, column[0].n);

	head->priority = column[1].n;
	head->turn = column[2].n;
	head->empty = false;
}

/* Moves each of the heads to its lane's first job. */
static void
locate(struct choice *c, GPtrArray *heads)
{
	g_autoptr(GArray) cells = cells_new();

	for (guint i = 0; i < heads->len; i++) {
		struct head *h = heads->pdata[i];

		cells_add(cells,
		    ARGS(TEXT(h->lane.queue), TEXT(h->lane.host), TEXT(h->lane.need),
			INT(h->priority), INT(h->turn), INT(1), INT(i)));
		h->empty = true;
		h->located_in = claim_number;
	}
	db_each_of(c->db, "lanes_peek", cells, heads->len, set_place, heads);
	for (guint i = 0; i < heads->len; i++) {
		struct head *h = heads->pdata[i];

		fronts_update(h);
		if (h->empty)
			g_hash_table_add(c->emptied, h);
	}
}

/*
 * Of the first so many free lanes, those that are yet to be located; or none, if the first lanes
 * that are wanted all have been.  Heads that have no place at all come on top of that number.
 */
static GPtrArray *
find_unlocated(const struct choice *c, const struct line *line, int64_t wanted, int64_t most)
{
	GPtrArray *heads = g_ptr_array_new();
	int64_t seen = 0;

	for (GTreeNode *n = g_tree_node_first(line->heads);
	    n && seen < (heads->len ? most : wanted); n = g_tree_node_next(n)) {
		struct head *head = g_tree_node_key(n);

		if (!c->is_free(&head->lane, c->arg))
			continue;
		seen += head->priority != INT64_MIN;
		if (head->located_in != claim_number)
			g_ptr_array_add(heads, head);
	}
	return heads;
}

static void
choose_from(struct choice *c, const struct line *line, int64_t slots)
{
	bool is_long = g_tree_nnodes(line->heads) > slots + EXTRA_LANES;

	for (int64_t most = 2 * slots + 8; is_long && !c->db->fault; most *= 2) {
		g_autoptr(GPtrArray) heads = find_unlocated(c, line, slots, most);

		if (heads->len == 0)
			break;
		locate(c, heads);
	}
	for (GTreeNode *n = g_tree_node_first(line->heads); n && slots > 0;
	    n = g_tree_node_next(n)) {
		struct head *head = g_tree_node_key(n);

		slots -= is_long && c->is_free(&head->lane, c->arg);
		if (head->chosen_in != claim_number)
			g_ptr_array_add(c->chosen, head);
		head->chosen_in = claim_number;
	}
}

GPtrArray *
fronts_choose(struct db *db, GHashTable *all, const GPtrArray *offers, lane_test *is_free,
    void *arg, GHashTable *emptied)
{
	struct choice c = { db, is_free, arg, g_ptr_array_new(), emptied };
	int64_t now = steady_now(), slots[SLOT_KINDS] = { 0 };

	claim_number++;
	shell_lanes_served = 0;
	for (guint i = 0; i < offers->len; i++) {
		const struct offer *offer = offers->pdata[i];

		slots[offer->kind] += offer->slots;
	}
	/* These two kinds take jobs from the same lanes. */
	slots[SLOT_USUAL] = slots[SLOT_ON_FAILURE] = slots[SLOT_USUAL] + slots[SLOT_ON_FAILURE];
	for (guint i = 0; i < offers->len; i++) {
		struct line *line = line_for(offers->pdata[i], local_host_for(db)->host, all);

		if (line->used_in == claim_number)
			continue;
		line->used_in = claim_number;
		line->used_at = now;
		choose_from(&c, line, slots[line->kind]);
		shell_lanes_served = MAX(shell_lanes_served, line->shell_lanes);
	}
	drop_unused_lines(now);
	return c.chosen;
}

bool
fronts_may_have_unserved(void)
{
	return shell_lanes > shell_lanes_served;
}

bool
fronts_have_groups(void)
{
	return grouped_lanes > 0;
}

void
fronts_free(void)
{
	g_clear_list(&lines, line_free);
	shell_lanes = grouped_lanes = 0;
}
