/* The method "failures": jobs that have an error, grouped by its cause, the commonest first. */
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/jobs/search.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/store.h"

#define IDS_SHOWN 5
#define CAUSES_KEPT 20000 /* the jobs of further causes are only counted */
#define CAUSES_SHOWN 1000

struct group {
	char *cause;
	int64_t count, first_at, last_at;
	int64_t ids[IDS_SHOWN]; /* the newest */
};

struct failures {
	struct op op;
	GHashTable *groups; /* by cause */
	int64_t total;
	int64_t asked_at;
	int64_t top; /* the highest id that is left to look at */

	/* Of the latest page.  They are added to the above once its transaction has ended well. */
	GArray *page_matches;
	GPtrArray *page_causes;
	int64_t next_top;
};

static void
failures_run(struct db *db, struct op *op)
{
	struct failures *f = (struct failures *)op;
	const json_t *args = op->req->args;
	bool has_states = json_array_size(json_object_get(args, "state")) > 0;
	int64_t top = db_int(db, "id_below", ARGS(INT(f->top)), 0);
	struct search search = { { 1, top, .newest_first = true }, .wants_causes = true };

	if (!f->asked_at)
		f->asked_at = db->now;

	const GArray *found = search_jobs(db, args,
	    filter_read(db, args, has_states ? ANY_STATE : STATE_BIT(JOB_DEAD), f->asked_at),
	    &search);

	g_array_set_size(f->page_matches, 0);
	g_ptr_array_set_size(f->page_causes, 0);
	for (guint i = 0; i < found->len; i++) {
		const struct match *m = &g_array_index(found, struct match, i);

		g_array_append_vals(f->page_matches, m, 1);
		g_ptr_array_add(f->page_causes, g_strdup(m->cause));
	}
	f->next_top = search.window.from - 1;
}

static void
count_job(struct failures *f, const struct match *m, const char *cause)
{
	struct group *g = g_hash_table_lookup(f->groups, cause);

	f->total++;
	if (!g && g_hash_table_size(f->groups) == CAUSES_KEPT)
		return;
	if (!g) {
		g = g_new0(struct group, 1);
		g->cause = g_strdup(cause);
		g->first_at = m->failed_at;
		g_hash_table_insert(f->groups, g->cause, g);
	}
	if (g->count < IDS_SHOWN)
		g->ids[g->count] = m->id;
	g->count++;
	g->first_at = MIN(g->first_at, m->failed_at);
	g->last_at = MAX(g->last_at, m->failed_at);
}

static int
commonest_first(const void *a, const void *b)
{
	const struct group *x = a, *y = b;

	return x->count != y->count ? (x->count < y->count ? 1 : -1) : strcmp(x->cause, y->cause);
}

static json_t *
reply(const struct failures *f)
{
	g_autoptr(GList) groups = g_list_sort(g_hash_table_get_values(f->groups), commonest_first);
	json_t *list = json_array();
	int64_t omitted = f->total;

	for (const GList *l = groups; l && json_array_size(list) < CAUSES_SHOWN; l = l->next) {
		const struct group *g = l->data;
		json_t *ids = json_array();

		for (int64_t i = 0; i < MIN(g->count, IDS_SHOWN); i++)
			json_array_append_new(ids, json_integer(g->ids[i]));
		json_array_append_new(list,
		    json_pack("{ss sI so ss ss}", "cause", g->cause, "count", (json_int_t)g->count,
			"ids", ids, "first_at", time_text(g->first_at).s, "last_at",
			time_text(g->last_at).s));
		omitted -= g->count;
	}
	return json_pack("{so sI sI}", "failures", list, "total", (json_int_t)f->total, "omitted",
	    (json_int_t)omitted);
}

static void
failures_done(struct op *op)
{
	struct failures *f = (struct failures *)op;

	if (op->error)
		return;
	for (guint i = 0; i < f->page_matches->len; i++)
		count_job(
		    f, &g_array_index(f->page_matches, struct match, i), f->page_causes->pdata[i]);
	f->top = f->next_top;
	if (f->top > 0 && !op->req->peer->gone)
		op_post(op);
	else
		op->result = reply(f);
}

static void
failures_clear(struct op *op)
{
	struct failures *f = (struct failures *)op;

	g_hash_table_unref(f->groups);
	g_array_unref(f->page_matches);
	g_ptr_array_unref(f->page_causes);
}

void
method_failures(struct request *req)
{
	static const struct op_type type = { THREAD_READER, failures_run, .done = failures_done,
		.clear = failures_clear };
	struct failures *f = op_new(&type, sizeof *f, req);

	f->groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	f->page_matches = g_array_new(false, false, sizeof(struct match));
	f->page_causes = g_ptr_array_new_with_free_func(g_free);
	f->top = INT64_MAX;
	if (filter_check(req->args, &f->op.error))
		op_post(&f->op);
	else
		op_finish(&f->op);
}
