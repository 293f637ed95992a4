/* The method "locks": each lock, its holder and its waiters.  The most wanted come first. */
#include <string.h>

#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define LOCKS_MAX 2000
#define KEY_BYTES_MAX (2 << 20) /* of all together, so that the answer fits in a message */
#define WAITERS_MAX 10

static json_t *
first_waiters(struct db *db, const char *lock)
{
	g_autoptr(json_t) rows = db_rows(db, "lock_line", ARGS(TEXT(lock), INT(WAITERS_MAX)));
	json_t *ids = json_array(), *row;
	size_t i;

	json_array_foreach (rows, i, row)
		json_array_append(ids, json_object_get(row, "id"));
	return ids;
}

static json_t *
show_lock(struct db *db, const json_t *row)
{
	const char *lock = get_str(row, "lock_key");
	int64_t since = get_int(row, "started_at", 0), waiting = get_int(row, "waiting", 0);
	json_t *holder = json_object();

	set_int(holder, "id", get_int(row, "id", 0));
	set_str(holder, "name", get_str(row, "name"));
	set_str(holder, "state", get_str(row, "state"));
	set_time(holder, "since", since);
	return json_pack("{so so sb sI so}", "lock", value_str(lock), "holder", holder, "held",
	    since != 0, "waiting", (json_int_t)waiting, "waiters",
	    waiting ? first_waiters(db, lock) : json_array());
}

static void
read_locks(struct db *db, struct op *op)
{
	g_autoptr(json_t) rows = db_rows(db, "locks_shown", ARGS(INT(LOCKS_MAX)));
	json_t *locks = json_array(), *row;
	size_t i, bytes = 0;

	json_array_foreach (rows, i, row) {
		if ((bytes += strlen(get_str(row, "lock_key"))) > KEY_BYTES_MAX)
			break;
		json_array_append_new(locks, show_lock(db, row));
	}
	op->result = json_pack("{so}", "locks", locks);
	set_int(op->result, "omitted", get_int(json_array_get(rows, 0), "total", 0) - (int64_t)i);
}

void
method_locks(struct request *req)
{
	static const struct op_type type = { THREAD_READER, .run = read_locks };

	op_post_new(&type, req);
}
