#include "supervisord/jobs/recheck.h"

static _Thread_local size_t added;

static void
add_recheck(struct db *db, int64_t id, const char *lock)
{
	added++;
	db_send(db, "recheck_add", ARGS(INT_IF(id, id), TEXT(lock)));
	db->news |= NEWS_HOUSEKEEPING;
}

void
recheck_job_later(struct db *db, int64_t id)
{
	add_recheck(db, id, NULL);
}

void
recheck_lock_later(struct db *db, const char *lock)
{
	add_recheck(db, 0, lock);
}

size_t
rechecks_added(void)
{
	return added;
}

struct page {
	struct db *db;
	GArray *rechecks;
	int64_t row_ids[RECHECK_PAGE];
};

/* The columns are id, job_id and lock_key. */
static void
add_to_page(const struct cell *column, void *arg)
{
	struct page *page = arg;
	struct recheck recheck = { column[1].n, db_copy_text(page->db, &column[2]) };

	page->row_ids[page->rechecks->len] = column[0].n;
	g_array_append_val(page->rechecks, recheck);
}

const GArray *
rechecks_pop(struct db *db)
{
	struct page page = { db, db_array(db, sizeof(struct recheck)) };

	db_each(db, "rechecks_read_for_update", ARGS(INT(RECHECK_PAGE)), add_to_page, &page);
	if (page.rechecks->len > 0)
		db_exec(db, "rechecks_done", ARGS(IDS(page.row_ids, page.rechecks->len)));
	return page.rechecks;
}
