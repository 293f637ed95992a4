/* The stats and metrics commands. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/ui/table.h"

static void
show_stats(struct ctl *ctl, const json_t *result)
{
	static const struct column columns[] = {
		{ "NAME", COLUMN_SHRINKS },
		{ "ATTEMPTS", COLUMN_RIGHT },
		{ "SUCCEEDED", COLUMN_RIGHT },
		{ "FAILED", COLUMN_RIGHT },
		{ "AVERAGE", COLUMN_RIGHT },
		{ "LONGEST", COLUMN_RIGHT },
		{ "LAST" },
		{ 0 },
	};
	g_autoptr(table_t) table = table_new(columns);
	json_t *row;
	size_t i;

	json_array_foreach (json_object_get(result, "names"), i, row) {
		table_text(table, get_str(row, "name"));
		table_int(table, get_int(row, "attempts", 0));
		table_int(table, get_int(row, "succeeded", 0));
		table_error_count(table, get_int(row, "failed", 0));
		table_text(table, duration_text(get_int(row, "avg_ms", 0)).s);
		table_text(table, duration_text(get_int(row, "max_ms", 0)).s);
		table_text(table, relative_text(get_time(row, "last_finished_at")).s);
	}
	table_print_or(table, "no attempt has ended in the last 24 hours");
	if (get_int(result, "omitted", 0) > 0)
		print_note(
		    "%" PRId64 " less busy names are not shown", get_int(result, "omitted", 0));
}

static bool
run_stats(struct ctl *ctl, GError **err)
{
	return show_result(ctl, client_query(&ctl->client, "stats", NULL, err), show_stats);
}

static void
show_metrics(struct ctl *ctl, const json_t *result)
{
	g_auto(GStrv) lines =
	    g_strsplit(get_str(result, "text") ? get_str(result, "text") : "", "\n", 0);

	/* Prometheus wants a label's control characters as they are; a terminal does not. */
	for (char **line = lines; *line && (**line || line[1]); line++) {
		if (terminal_width(stdout) > 0)
			print_line("%s", *line);
		else
			puts(*line);
	}
}

static bool
run_metrics(struct ctl *ctl, GError **err)
{
	return show_result(ctl, client_query(&ctl->client, "metrics", NULL, err), show_metrics);
}

const struct command cmd_stats = {
	.name = "stats",
	.group = GROUP_DIAGNOSIS,
	.summary = "sum up the last 24 hours' attempts, by name",
	.example = "droverctl stats",
	.run = run_stats,
};

const struct command cmd_metrics = {
	.name = "metrics",
	.group = GROUP_DIAGNOSIS,
	.summary = "print metrics in Prometheus's text format",
	.example = "droverctl metrics > /var/lib/prometheus/node-exporter/drover.prom",
	.run = run_metrics,
};
