/* The method "list": one page of the jobs that match a filter, newest first. */
#include "proto/requests.h"
#include "supervisord/jobs/search.h"
#include "supervisord/jobs/view.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define PAGE_JOBS 500
#define PAGE_BYTES (100 << 10)
#define PAGE_WINDOWS 10 /* after so many, it answers with what it has and a cursor */

struct page {
	int64_t ids[PAGE_JOBS];
	size_t n, most;
	int64_t bytes;
};

static bool
is_full(const struct page *page)
{
	return page->n == page->most || page->bytes > PAGE_BYTES;
}

/* A large job gets a page to itself. */
static void
add_job(struct page *page, int64_t id, int64_t bytes)
{
	if (is_full(page))
		return;
	page->bytes += bytes;
	if (page->n == 0 || page->bytes <= PAGE_BYTES)
		page->ids[page->n++] = id;
}

static void
add_row(const struct cell *column, void *page)
{
	add_job(page, column[0].n, column[1].n);
}

/* Adds the jobs that match, from top downwards.  Returns the lowest id that it has covered. */
static int64_t
read_window(struct db *db, const json_t *args, struct filter filter, int64_t top, struct page *page)
{
	struct search search = { { 1, top, .newest_first = true } };
	int64_t room = (int64_t)(page->most - page->n);

	if (!search_is_needed(args)) {
		const GArray *ids = window_read(db, filter, &search.window, room);

		db_each(db, "filter_newest", MATCH_ARGS(ids, filter, room), add_row, page);
		return search.window.from;
	}

	const GArray *found = search_jobs(db, args, filter, &search);

	for (guint i = 0; i < found->len; i++) {
		const struct match *m = &g_array_index(found, struct match, i);

		add_job(page, m->id, m->bytes);
	}
	return search.window.from;
}

static void
run_list(struct db *db, struct op *op)
{
	const json_t *args = op->req->args;
	struct filter filter = filter_read(db, args, ANY_STATE, db->now);
	int64_t limit = get_int(args, "limit", 0);
	struct page page = { .most = limit > 0 ? MIN(limit, PAGE_JOBS) : PAGE_JOBS };
	int64_t top = db_int(db, "id_below", ARGS(INT(get_int(args, "cursor", INT64_MAX))), 0);

	for (int i = 0; i < PAGE_WINDOWS && top > 0 && !is_full(&page); i++) {
		int64_t bottom = read_window(db, args, filter, top, &page);

		top = db_int(db, "id_below",
		    ARGS(INT((is_full(&page) ? page.ids[page.n - 1] : bottom) - 1)), 0);
	}
	if (limit > 0 && (int64_t)page.n == limit)
		top = 0;
	op->result = json_pack("{so so}", "jobs", view_jobs(db, page.ids, page.n), "next",
	    top > 0 ? json_integer(top) : json_null());
}

void
method_list(struct request *req)
{
	static const struct op_type list_op = { THREAD_READER, run_list };
	struct op *op = op_new(&list_op, sizeof *op, req);

	fields_fill(list_fields, req->args);
	if (filter_check(req->args, &op->error))
		op_post(op);
	else
		op_finish(op);
}
