#include "proto/schedule.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/cron/cron.h"
#include "proto/job.h"
#include "proto/scan.h"
#include "proto/schedule_zone.h"

#define OPERAND (FIELD_NO_OPTION | FIELD_REQUIRED)

const char *const overlap_names[] = { "skip", "queue", "allow", NULL };
const char *const catch_up_names[] = { "none", "latest", "all", NULL };

const struct field schedule_name_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the schedule", OPERAND },
	{ 0 },
};

const struct field schedule_time_fields[] = {
	{ "expr", FIELD_TEXT, "EXPR", "when it fires", OPERAND, .max = 1000 },
	{ "tz", FIELD_NAME, "ZONE", "the time zone, such as Europe/Berlin, if not the host's" },
	{ 0 },
};

const struct field schedule_policy_fields[] = {
	{ "overlap", FIELD_CHOICE, "skip|queue|allow", "what a tick does while a run is unfinished",
	    .choices = overlap_names, .preset = "skip" },
	{ "catch_up", FIELD_CHOICE, "none|latest|all", "which missed ticks run after an outage",
	    .choices = catch_up_names, .preset = "latest" },
	{ "expect_success_ms", FIELD_DURATION, "D|none", "raise the alarm after D with no success",
	    .min = SECOND, .zero = "none" },
	{ 0 },
};

const struct field schedule_list_fields[] = {
	{ "cursor", FIELD_NAME, "NAME", "the last page's \"next\"", FIELD_NO_OPTION },
	{ 0 },
};

const struct field schedule_runs_fields[] = {
	{ "limit", FIELD_INT, "N", "how many to show; 0 for all", .max = INT64_MAX,
	    .preset = "20" },
	{ "cursor", FIELD_INT, "N", "the last page's \"next\"", FIELD_NO_OPTION, .min = 1,
	    .max = INT64_MAX },
	{ 0 },
};

const struct field schedule_next_fields[] = {
	{ "from", FIELD_TIME, "TIME", "show the ticks after this time instead of now" },
	{ "count", FIELD_INT, "N", "how many to show", .min = 1, .max = 10000, .preset = "5" },
	{ 0 },
};

const struct field schedule_import_fields[] = {
	{ "source", FIELD_TEXT, "FILE", "the crontab's absolute path, or - for standard input",
	    OPERAND, .min = 1, .max = 4096 },
	{ "entries", FIELD_JSON, "JSON", "its commands", OPERAND, .max = MESSAGE_MAX },
	{ 0 },
};

const struct field schedule_entry_fields[] = {
	{ "line", FIELD_INT, "N", "where it stands in the file", OPERAND, .min = 1,
	    .max = INT32_MAX },
	{ "user", FIELD_NAME, "USER", "whose command it is", FIELD_NO_OPTION },
	{ 0 },
};

/* Refuses the options that make sense for one job and not for many. */
static bool
check_repeatable(const json_t *job, GError **err)
{
	for (const struct field *f = job_fields; f->key != NULL; f++) {
		if (f->not_in_schedule != NULL && json_object_get(job, f->key) != NULL) {
			g_autofree char *option = field_option(f);

			return fail(err, ERR_INVALID, "a schedule cannot have --%s%s", option,
			    f->not_in_schedule);
		}
	}
	return true;
}

bool
schedule_check(const json_t *args, GError **err)
{
	const char *zone = get_str(args, "tz");
	g_autoptr(json_t) job = schedule_job(args);
	g_autoptr(cron_t) cron =
	    cron_parse(get_str(args, "expr"), zone != NULL ? zone : "UTC", err);

	if (cron == NULL)
		return false;
	if (get_str(args, "name") == NULL)
		return fail(err, ERR_INVALID, "a schedule needs a name");
	return check_repeatable(job, err) && job_check(job, err);
}

json_t *
schedule_job(const json_t *args)
{
	json_t *job = json_object();

	for (const struct field *f = job_fields; f->key != NULL; f++)
		if (json_object_get(args, f->key) != NULL)
			json_object_set_new(
			    job, f->key, json_deep_copy(json_object_get(args, f->key)));
	return job;
}

/* Ticks nearly always fall on a whole second, and read better so. */
static json_t *
tick_value(int64_t tick)
{
	struct clock_text text = time_text(tick);

	return tick % SECOND == 0 ? value_printf("%.19sZ", text.s) : value_str(text.s);
}

json_t *
schedule_next_times(const json_t *args, GError **err)
{
	g_autoptr(json_t) all = json_deep_copy(args);
	const char *from = get_str(args, "from"), *given = get_str(args, "tz");
	g_autofree char *zone = schedule_zone(given, err);
	g_autoptr(cron_t) cron = zone != NULL ? cron_parse(get_str(args, "expr"), zone, err) : NULL;
	int64_t tick = wall_now() / SECOND * SECOND;

	if (cron == NULL || (from != NULL && !time_parse(from, &tick, err)))
		return NULL;
	fields_fill(schedule_next_fields, all);

	json_t *times = json_array();
	for (int64_t left = get_int(all, "count", 0); left > 0; left--) {
		tick = cron_next(cron, tick);
		if (tick == CRON_NEVER)
			break;
		json_array_append_new(times, tick_value(tick));
	}
	return times;
}
