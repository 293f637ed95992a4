#include "supervisord/store/followup.h"

void
followup_add(struct db *db, struct followup f, int64_t due_at)
{
	db_send(db, "followup_add", ARGS(INT(f.job), INT(f.attempt), INT(f.action), INT(due_at)));
	db->news |= NEWS_HOUSEKEEPING;
	db->has_followups |= due_at == AT_ONCE;
}

void
followups_add(struct db *db, const GArray *ids, enum followup_action action)
{
	if (ids->len == 0)
		return;
	db_send(db, "followups_add", ARGS(IDS(ids->data, ids->len), INT(action), INT(AT_ONCE)));
	db->news |= NEWS_HOUSEKEEPING;
	db->has_followups = true;
}

struct page {
	GArray *followups, *row_ids;
};

/* The columns are id, job_id, attempt and action. */
static void
add_to_page(const struct cell *column, void *arg)
{
	struct page *page = arg;
	struct followup followup = { column[1].n, column[2].n, column[3].n };

	g_array_append_vals(page->row_ids, &column[0].n, 1);
	g_array_append_val(page->followups, followup);
}

const GArray *
followups_pop(struct db *db, int64_t most)
{
	struct page page = { db_array(db, sizeof(struct followup)), db_array(db, sizeof(int64_t)) };

	db_each(db, "followups_read_for_update", ARGS(INT(db->now), INT(most)), add_to_page, &page);
	if (page.row_ids->len > 0)
		db_send(db, "followups_done", ARGS(IDS(page.row_ids->data, page.row_ids->len)));
	db->has_followups = page.row_ids->len == most;
	return page.followups;
}
