#include <inttypes.h>
#include <time.h>

#include "ctl/ui/job_view.h"
#include "ctl/ui/output.h"
#include "ctl/ui/schedule_view.h"

/* Beside the schedule's own zone, a bare time would seem to be in that one. */
static const char *
local_zone(int64_t wall_ms)
{
	struct tm tm;

	return localtime_r(&(time_t){ wall_ms / SECOND }, &tm) ? tm.tm_zone : "";
}

char *
schedule_next_text(const json_t *schedule, bool in_full)
{
	int64_t next = get_time(schedule, "next_at");

	if (get_str(schedule, "error") != NULL)
		return g_strdup("unreadable");
	if (get_bool(schedule, "paused"))
		return g_strdup("paused");
	if (get_str(schedule, "boot_host") != NULL)
		return g_strdup_printf("when %s boots", get_str(schedule, "boot_host"));
	if (next == 0)
		return g_strdup("never");
	if (in_full)
		return g_strdup_printf(
		    "%s %s (%s)", local_text(next).s, local_zone(next), relative_text(next).s);
	return g_strdup(relative_text(next).s);
}

const char *
schedule_run_result(const json_t *run)
{
	return get_str(run, get_str(run, "outcome") != NULL ? "outcome" : "state");
}

void
schedule_print(const json_t *schedule)
{
	const json_t *last = json_object_get(schedule, "last_run");
	int64_t expect = get_int(schedule, "expect_success_ms", 0);
	int64_t success = get_time(schedule, "last_success_at");
	g_autofree char *next = schedule_next_text(schedule, true);
	json_t *file;
	size_t i;

	print_field("schedule", BOLD, get_str(schedule, "name"));
	print_field("error", RED, get_str(schedule, "error"));
	print_field("when", PLAIN, get_str(schedule, "expr"));
	print_field("tz", PLAIN, get_str(schedule, "tz"));
	print_field("next", PLAIN, next);
	if (json_is_object(last))
		print_fieldf("last run", "job %" PRId64 ", %s, %s", get_int(last, "job_id", 0),
		    relative_text(get_time(last, "tick")).s, schedule_run_result(last));
	print_field("last success", PLAIN, success != 0 ? relative_text(success).s : "none");
	if (get_int(schedule, "skips", 0) > 0)
		print_fieldf("skipped", "%" PRId64 " in a row", get_int(schedule, "skips", 0));
	if (get_int(schedule, "jitter_ms", 0) > 0)
		print_fieldf("jitter", "%s, of up to %s",
		    duration_text(get_int(schedule, "jitter_delay_ms", 0)).s,
		    duration_text(get_int(schedule, "jitter_ms", 0)).s);
	print_field("overlap", PLAIN, get_str(schedule, "overlap"));
	print_field("catch-up", PLAIN, get_str(schedule, "catch_up"));
	print_field("expect-success", PLAIN, expect != 0 ? duration_text(expect).s : NULL);
	print_field("imported from", PLAIN, get_str(schedule, "source"));
	json_array_foreach (json_object_get(schedule, "declared"), i, file)
		print_fieldf(
		    "declared in", "%s on %s", get_str(file, "file"), get_str(file, "host"));
	print_field("command", PLAIN, get_str(schedule, "command"));
	print_field("set by", PLAIN, get_str(schedule, "user"));
	if (json_is_object(json_object_get(schedule, "job")))
		job_print_spec(json_object_get(schedule, "job"));
}
