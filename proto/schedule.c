#include "proto/schedule.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/cron/cron.h"
#include "proto/job.h"
#include "proto/scan.h"
#include "proto/schedule_zone.h"

#define OPERAND (FIELD_NO_OPTION | FIELD_REQUIRED)
#define STEM_MAX 40 /* of a generated name, before its hash */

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
	{ "jitter_ms", FIELD_DURATION, "D|none", "delay each tick by a fixed amount of up to D",
	    .min = 1, .zero = "none" },
	{ 0 },
};

const struct field schedule_list_fields[] = {
	{ "cursor", FIELD_NAME, "NAME", "the last page's \"next\"", FIELD_NO_OPTION },
	{ "runs", FIELD_INT, "N", "also give each one's latest runs", FIELD_NO_OPTION, .max = 50 },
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
	{ "source", FIELD_TEXT, "FILE",
	    "the crontab's absolute path or a name, or - for standard input", OPERAND, .min = 1,
	    .max = 4096 },
	{ "former_sources", FIELD_TEXT, "FILE", "other names under which it may have been imported",
	    FIELD_NO_OPTION | FIELD_LIST, .min = 1, .max = 4096 },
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
	const char *zone = get_str(args, "tz"), *name = get_str(args, "name");
	g_autoptr(json_t) job = schedule_job(args);
	g_autoptr(cron_t) cron = cron_parse_for(
	    name != NULL ? name : "", get_str(args, "expr"), zone != NULL ? zone : "UTC", err);

	if (cron == NULL)
		return false;
	if (name == NULL)
		return fail(err, ERR_INVALID, "a schedule needs a name");
	if (get_bool(job, "leave_running") && str_is(args, "overlap", "queue"))
		return fail(err, ERR_INVALID,
		    "--leave-running does not go with --overlap queue, which takes a lock");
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

const char *
schedule_entry_script(const json_t *entry)
{
	const json_t *argv = json_object_get(entry, "argv");

	if (json_array_size(argv) == 3 &&
	    g_strcmp0(json_string_value(json_array_get(argv, 1)), "-c") == 0)
		return json_string_value(json_array_get(argv, 2));
	return get_str(entry, "shell");
}

/* Returns the name of the program that the line runs, and not that of the shell that runs it. */
static char *
name_stem(const json_t *entry)
{
	g_autoptr(json_t) job = schedule_job(entry);

	if (schedule_entry_script(entry) != NULL)
		set_str(job, "shell", schedule_entry_script(entry));

	char *stem = g_strcanon(job_name(job), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-", '_');

	stem[MIN(strlen(stem), STEM_MAX)] = '\0';
	return stem;
}

char *
schedule_line_text(const char *expr, const json_t *job)
{
	g_autoptr(json_t) trimmed = schedule_job(job);
	g_autofree char *script = g_strdup(schedule_entry_script(job));
	g_auto(GStrv) fields = g_regex_split_simple(" +", expr, G_REGEX_RAW, 0);
	g_autofree char *time = g_strjoinv(" ", fields);

	if (script != NULL && get_str(trimmed, "shell") != NULL)
		set_str(trimmed, "shell", g_strchomp(script));
	else if (script != NULL)
		json_array_set_new(
		    json_object_get(trimmed, "argv"), 2, value_str(g_strchomp(script)));

	g_autofree char *command = job_command(trimmed);

	return g_strconcat(time, "\n", command, NULL);
}

char *
schedule_entry_name(const json_t *entry, const char *source, GHashTable *taken)
{
	g_autofree char *stem = name_stem(entry);
	g_autofree char *line = schedule_line_text(get_str(entry, "expr"), entry);

	for (unsigned repeat = 0;; repeat++) {
		g_autofree char *identity = g_strdup_printf("%s\n%s\n%u", source, line, repeat);
		g_autofree char *digest =
		    g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
		g_autofree char *name = g_strdup_printf("%s-%.8s", stem, digest);

		if (!g_hash_table_contains(taken, name))
			return g_steal_pointer(&name);
	}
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
