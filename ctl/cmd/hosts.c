/* The hosts command, which lists the hosts that share the store, with their workers. */
#include "ctl/common/ctl.h"
#include "ctl/ui/table.h"

static void
add_workers(table_t *table, const json_t *workers)
{
	g_autoptr(json_t) queues = json_array();
	bool all = false;
	int64_t slots = 0;
	json_t *worker, *queue;
	size_t i, j;

	json_array_foreach (workers, i, worker) {
		slots += get_int(worker, "slots", 0);
		all |= json_array_size(json_object_get(worker, "queues")) == 0;
		json_array_foreach (json_object_get(worker, "queues"), j, queue) {
			if (json_is_string(queue) && !list_has(queues, json_string_value(queue)))
				json_array_append(queues, queue);
		}
	}

	g_autofree char *names = join_strings(queues, ",");
	table_int(table, (int64_t)json_array_size(workers));
	table_int(table, slots);
	table_text(table, all ? "all" : names);
}

static void
show_hosts(struct ctl *ctl, const json_t *result)
{
	static const struct column columns[] = {
		{ "HOST", COLUMN_SHRINKS },
		{ "STATE" },
		{ "PID", COLUMN_RIGHT },
		{ "VERSION" },
		{ "HEARTBEAT" },
		{ "WORKERS", COLUMN_RIGHT },
		{ "SLOTS", COLUMN_RIGHT },
		{ "QUEUES", COLUMN_SHRINKS },
		{ 0 },
	};
	g_autoptr(table_t) table = table_new(columns);
	json_t *host;
	size_t i;

	json_array_foreach (json_object_get(result, "hosts"), i, host) {
		bool alive = get_bool(host, "alive");
		int64_t age = get_int(host, "heartbeat_age_ms", 0);

		table_printf(
		    table, "%s%s", get_str(host, "host"), get_bool(host, "this_host") ? " *" : "");
		table_coloured(table, alive ? GREEN : RED, alive ? "alive" : "absent");
		table_int(table, get_int(host, "pid", 0));
		table_text(table, get_str(host, "version"));
		table_text(table, relative_text(wall_now() - age).s);
		add_workers(table, json_object_get(host, "workers"));
	}
	table_print_or(table, "no host has joined the store yet");
	if (get_str(result, "store_error"))
		print_note("other hosts cannot be seen without the store: %s",
		    get_str(result, "store_error"));
}

static bool
run_hosts(struct ctl *ctl, GError **err)
{
	return show_result(ctl, client_query(&ctl->client, "hosts", NULL, err), show_hosts);
}

const struct command cmd_hosts = {
	.name = "hosts",
	.group = GROUP_DIAGNOSIS,
	.summary = "list the supervisors that share the store",
	.details = "A star marks this one.",
	.example = "droverctl hosts",
	.run = run_hosts,
};
