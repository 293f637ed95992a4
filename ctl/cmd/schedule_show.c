/* The commands that show schedules, their runs and an expression's ticks. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/listing.h"
#include "ctl/ui/cells.h"
#include "ctl/ui/schedule_view.h"
#include "ctl/ui/table.h"
#include "lib/cron/cron.h"
#include "lib/cron/zone.h"
#include "proto/job.h"
#include "proto/schedule.h"
#include "proto/schedule_zone.h"

static char *
run_note(const json_t *run)
{
	int64_t skipped = get_int(run, "skipped", 0);

	if (skipped > 1)
		return g_strdup_printf("%" PRId64 " ticks, to %s: %s", skipped,
		    local_text(get_time(run, "last_tick")).s, get_str(run, "reason"));
	if (skipped == 0 && !str_is(run, "trigger", "tick"))
		return g_strdup(get_str(run, "trigger"));
	return g_strdup(get_str(run, "reason"));
}

static void
show_schedule(struct ctl *ctl, const json_t *schedule)
{
	schedule_print(schedule);
}

static bool
run_get(struct ctl *ctl, GError **err)
{
	set_str(ctl->options, "name", ctl_operand(ctl, 0));
	return show_result(
	    ctl, client_query(&ctl->client, "schedule.get", ctl->options, err), show_schedule);
}

static void
add_schedule(table_t *table, const json_t *schedule)
{
	const json_t *last = json_object_get(schedule, "last_run");
	const json_t *job = json_object_get(schedule, "job");
	g_autofree char *next = schedule_next_text(schedule, false);
	g_autofree char *command = json_is_object(job) ? job_command(job) : NULL;

	table_text(table, get_str(schedule, "name"));
	table_text(table, get_str(schedule, "expr"));
	table_text(table, get_str(schedule, "tz"));
	table_coloured(table, get_str(schedule, "error") != NULL ? RED : state_colour(next), next);
	table_text(table, relative_text(get_time(last, "tick")).s);
	table_state(table, schedule_run_result(last));
	table_text(
	    table, get_str(schedule, "command") != NULL ? get_str(schedule, "command") : command);
}

static bool
run_list(struct ctl *ctl, GError **err)
{
	static const struct column columns[] = { { "NAME" }, { "WHEN", COLUMN_SHRINKS },
		{ "ZONE", COLUMN_SHRINKS }, { "NEXT" }, { "LAST" }, { "RESULT" },
		{ "RUNS", COLUMN_SHRINKS }, { 0 } };
	static const struct listing listing = { "schedule.list", "schedules", columns, add_schedule,
		"there are no schedules; see: droverctl schedule set --help" };

	return listing_print(ctl, &listing, err) >= 0;
}

static void
add_run(table_t *table, const json_t *run)
{
	int64_t duration = get_int(run, "duration_ms", -1);
	g_autofree char *remark = run_note(run);

	table_text(table, local_text(get_time(run, "tick")).s);
	if (get_int(run, "job_id", 0) != 0)
		table_int(table, get_int(run, "job_id", 0));
	else
		table_text(table, NULL);
	table_state(table, schedule_run_result(run));
	attempt_add_exit(table, run);
	table_text(table, duration >= 0 ? duration_text(duration).s : NULL);
	table_text(table, remark);
}

static bool
run_runs(struct ctl *ctl, GError **err)
{
	static const struct column columns[] = { { "TICK" }, { "JOB", COLUMN_RIGHT }, { "OUTCOME" },
		{ "EXIT" }, { "TOOK", COLUMN_RIGHT }, { "NOTE", COLUMN_OPTIONAL }, { 0 } };
	static const struct listing listing = { "schedule.runs", "runs", columns, add_run,
		"it has no runs to show" };

	set_str(ctl->options, "name", ctl_operand(ctl, 0));
	fields_fill(schedule_runs_fields, ctl->options);
	return listing_print(ctl, &listing, err) >= 0;
}

static void
show_times(struct ctl *ctl, const json_t *times)
{
	const char *given = get_str(ctl->options, "tz");
	g_autofree char *name = schedule_zone(given, NULL);
	g_autoptr(GTimeZone) zone = zone_open(name, NULL);
	int64_t tick = 0;
	json_t *item;
	size_t i;

	if (json_array_size(times) == 0)
		print_note("%s has no further times on the clock", get_str(ctl->options, "expr"));
	json_array_foreach (times, i, item) {
		time_parse(json_string_value(item), &tick, NULL);

		g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(tick / SECOND);
		g_autoptr(GDateTime) local =
		    utc != NULL ? g_date_time_to_timezone(utc, zone) : NULL;
		g_autofree char *text =
		    local != NULL ? g_date_time_format(local, "%a %F %T %:z") : NULL;

		print_line("%s", text != NULL ? text : json_string_value(item));
	}
}

static bool
run_next(struct ctl *ctl, GError **err)
{
	set_str(ctl->options, "expr", ctl_operand(ctl, 0));
	return show_result(ctl, schedule_next_times(ctl->options, err), show_times);
}

const struct command cmd_schedule_list = {
	.name = "schedule list",
	.group = GROUP_SCHEDULES,
	.summary = "show each schedule's next time and last result",
	.usage = "",
	.example = "droverctl schedule list",
	.options = FIELD_TABLES(schedule_list_fields),
	.run = run_list,
};

const struct command cmd_schedule_get = {
	.name = "schedule get",
	.group = GROUP_SCHEDULES,
	.summary = "show one schedule and its job",
	.usage = "NAME",
	.example = "droverctl schedule get backup",
	.options = FIELD_TABLES(schedule_name_fields),
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_SCHEDULE,
	.run = run_get,
};

const struct command cmd_schedule_runs = {
	.name = "schedule runs",
	.group = GROUP_SCHEDULES,
	.summary = "show what became of a schedule's ticks, newest first",
	.usage = "NAME [--limit N]",
	.example = "droverctl schedule runs backup --limit 7",
	.options = FIELD_TABLES(schedule_name_fields, schedule_runs_fields),
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_SCHEDULE,
	.run = run_runs,
};

const struct command cmd_schedule_next = {
	.name = "schedule next",
	.group = GROUP_SCHEDULES,
	.summary = "show when an expression would fire",
	.usage = "'EXPR' [--tz ZONE] [--from TIME] [--count N]",
	.details = "This needs no supervisor.",
	.example = "droverctl schedule next '30 2 * * mon-fri' --tz America/New_York",
	.options = FIELD_TABLES(schedule_time_fields, schedule_next_fields),
	.min_operands = 1,
	.max_operands = 1,
	.if_too_many = "put the expression in quotes",
	.run = run_next,
};
