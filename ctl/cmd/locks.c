/* The locks command, which shows who holds each lock and who waits for it. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/ui/table.h"

static void
add_waiters(table_t *table, const json_t *lock)
{
	const json_t *first = json_object_get(lock, "waiters");
	int64_t count = get_int(lock, "waiting", 0);
	g_autofree char *ids = join_strings(first, " ");

	if (count == 0)
		table_text(table, NULL);
	else
		table_printf(table, "%" PRId64 ": %s%s", count, ids,
		    (size_t)count > json_array_size(first) ? " .." : "");
}

static void
show_locks(struct ctl *ctl, const json_t *result)
{
	static const struct column columns[] = {
		{ "LOCK", COLUMN_SHRINKS },
		{ "HOLDER", COLUMN_RIGHT },
		{ "NAME", COLUMN_SHRINKS },
		{ "STATE" },
		{ "HELD", COLUMN_RIGHT },
		{ "WAITERS", COLUMN_SHRINKS },
		{ 0 },
	};
	g_autoptr(table_t) table = table_new(columns);
	json_t *lock;
	size_t i;

	json_array_foreach (json_object_get(result, "locks"), i, lock) {
		const json_t *holder = json_object_get(lock, "holder");

		table_text(table, get_str(lock, "lock"));
		table_int(table, get_int(holder, "id", 0));
		table_text(table, get_str(holder, "name"));
		table_state(table, get_str(holder, "state"));
		table_text(table,
		    get_bool(lock, "held") ? age_text(get_time(holder, "since")).s : "not yet");
		add_waiters(table, lock);
	}
	table_print_or(table, "no job holds or wants a lock");
	if (get_int(result, "omitted", 0) > 0)
		print_note(
		    "%" PRId64 " less wanted locks are not shown", get_int(result, "omitted", 0));
}

static bool
run_locks(struct ctl *ctl, GError **err)
{
	return show_result(ctl, client_query(&ctl->client, "locks", NULL, err), show_locks);
}

const struct command cmd_locks = {
	.name = "locks",
	.group = GROUP_DIAGNOSIS,
	.summary = "list the locks, their holders and their waiters",
	.example = "droverctl locks",
	.run = run_locks,
};
