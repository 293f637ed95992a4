/* The method "stats": the last day's attempts by name, the busiest first. */
#include "lib/base/clock.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define NAMES_MAX 5000

static void
read_stats(struct db *db, struct op *op)
{
	json_t *rows = db_rows(db, "stats", ARGS(INT(db->now - DAY), INT(NAMES_MAX))), *row;
	int64_t total = get_int(json_array_get(rows, 0), "total", 0);
	size_t i;

	json_array_foreach (rows, i, row) {
		json_object_del(row, "total");
		set_time(row, "last_finished_at", get_int(row, "last_finished_at", 0));
	}
	op->result = json_pack("{so}", "names", rows);
	set_int(op->result, "omitted", total - (int64_t)i);
}

void
method_stats(struct request *req)
{
	static const struct op_type type = { THREAD_READER, .run = read_stats };

	op_post_new(&type, req);
}
