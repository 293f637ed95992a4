/* The schedule import command, which turns a crontab into schedules. */
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/import/crontab.h"
#include "ctl/import/crontab_advice.h"
#include "ctl/import/crontab_print.h"
#include "ctl/ui/table.h"
#include "proto/job.h"
#include "proto/requests.h"
#include "proto/schedule.h"

static const struct field format_fields[] = {
	{ "system_format", FIELD_BOOL, NULL, "a user's name follows the time, as in /etc/crontab" },
	{ "user", FIELD_NAME, "USER", "whose crontab it is, if its lines do not say" },
	{ "as", FIELD_NAME, "NAME", "what later imports know it by, in place of its path" },
	{ "print", FIELD_BOOL, NULL, "change nothing, and print it as sections for drover.conf" },
	{ 0 },
};

/*
 * Returns the name that identifies this file in later imports: its path as the user wrote it.
 * Links are not followed, because a deployment may point one elsewhere each time.  A pipe has no
 * stable path, so it is "-", like stdin.
 */
static char *
source_name(const char *path)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);

	if (strcmp(path, "-") == 0 || strcmp(absolute, "/dev/stdin") == 0 ||
	    g_str_has_prefix(absolute, "/dev/fd/") || g_str_has_prefix(absolute, "/proc/") ||
	    !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return g_strdup("-");
	return g_steal_pointer(&absolute);
}

/* The file may have been imported before without --as, or by its real directory, as 0.1 did. */
static void
set_sources(json_t *args, const char *path, const char *as)
{
	g_autofree char *name = source_name(path), *dir = g_path_get_dirname(path);
	g_autofree char *real_dir = realpath(dir, NULL), *base = g_path_get_basename(path);
	g_autofree char *real = real_dir != NULL ? g_build_filename(real_dir, base, NULL) : NULL;
	g_autoptr(json_t) former = json_array();

	set_str(args, "source", as != NULL ? as : name);
	if (strcmp(name, "-") == 0)
		return;
	if (as != NULL)
		json_array_append_new(former, value_str(name));
	if (real != NULL && strcmp(real, name) != 0)
		json_array_append_new(former, value_str(real));
	if (json_array_size(former) > 0)
		json_object_set(args, "former_sources", former);
}

static json_t *
read_crontab(const char *path, bool system_format, const char *user, GError **err)
{
	if (system_format && user != NULL) {
		fail(err, ERR_INVALID,
		    "--user does not go with --system-format, where each line names its user");
		return NULL;
	}

	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
	g_auto(GStrv) lines = text_read_lines(path, err);
	g_autoptr(json_t) warnings = json_array();
	json_t *entries = lines ? crontab_parse(name, lines, system_format, warnings, err) : NULL;

	if (entries == NULL)
		return NULL;
	for (size_t i = 0; i < json_array_size(warnings); i++)
		print_warning("%s", json_string_value(json_array_get(warnings, i)));
	if (!system_format)
		crontab_warn_of_users(name, entries);
	for (size_t i = 0; user != NULL && i < json_array_size(entries); i++)
		set_str(json_array_get(entries, i), "user", user);
	crontab_mail_owners(name, lines, entries);
	return entries;
}

/* On a terminal the text is escaped like all other; into a file it must go as it is. */
static void
show_sections(struct ctl *ctl, const json_t *result)
{
	if (is_terminal(stdout))
		print_indented(0, get_str(result, "text"));
	else
		fputs(get_str(result, "text"), stdout);
}

/* The supervisor runs as the owner of its directory. */
static bool
print_sections(struct ctl *ctl, const json_t *entries, const char *source)
{
	struct stat st;
	const struct passwd *owner = getpwuid(stat(ctl->dir, &st) == 0 ? st.st_uid : geteuid());
	g_autofree char *label = g_path_get_basename(source);
	g_autofree char *text =
	    crontab_to_sections(entries, label, owner != NULL ? owner->pw_name : "");

	if (owner != NULL && owner->pw_uid != geteuid() && json_array_size(entries) > 0 &&
	    get_str(json_array_get(entries, 0), "user") == NULL)
		print_warning(
		    "these commands will run as %s, the supervisor's user; if the crontab "
		    "is another's, such as root's, name that user with --user",
		    owner->pw_name);
	return show_result(ctl,
	    json_pack(
		"{sI so}", "count", (json_int_t)json_array_size(entries), "text", value_str(text)),
	    show_sections);
}

/* Builds the result of a dry run from the parsed file alone, for when no supervisor is running. */
static json_t *
preview(const json_t *entries)
{
	json_t *schedules = json_array(), *entry;
	size_t i;

	print_note("no supervisor is running, so this shows only how the file reads");
	json_array_foreach (entries, i, entry) {
		g_autoptr(json_t) job = schedule_job(entry);

		json_array_append_new(schedules,
		    json_pack("{sn sO sO sO? so}", "name", "line", json_object_get(entry, "line"),
			"expr", json_object_get(entry, "expr"), "tz", json_object_get(entry, "tz"),
			"job", job_redact(job)));
	}
	return json_pack("{sI si sb so}", "count", (json_int_t)i, "removed", 0, "dry_run", true,
	    "schedules", schedules);
}

static void
show_import(struct ctl *ctl, const json_t *result)
{
	static const struct column columns[] = { { "LINE", COLUMN_RIGHT },
		{ "NAME", COLUMN_OPTIONAL }, { "WHEN" }, { "ZONE" }, { "RUNS", COLUMN_SHRINKS },
		{ 0 } };
	g_autoptr(table_t) table = table_new(columns);
	int64_t count = get_int(result, "count", 0), removed = get_int(result, "removed", 0);
	bool dry_run = get_bool(result, "dry_run");
	json_t *schedule;
	size_t i;

	json_array_foreach (json_object_get(result, "schedules"), i, schedule) {
		g_autofree char *command = job_command(json_object_get(schedule, "job"));

		table_int(table, get_int(schedule, "line", 0));
		table_text(table, get_str(schedule, "name"));
		table_text(table, get_str(schedule, "expr"));
		table_text(table, get_str(schedule, "tz"));
		table_text(table, command);
	}
	if (count > 0)
		table_print(table);
	print_line("%s %" PRId64 " schedule%s", dry_run ? "would import" : "imported", count,
	    plural(count));
	if (removed > 0)
		print_line("%s %" PRId64 " that the file no longer has",
		    dry_run ? "would remove" : "removed", removed);
}

static bool
run_import(struct ctl *ctl, GError **err)
{
	bool system_format = get_bool(ctl->options, "system_format");
	g_autoptr(json_t) args = ctl_options_in(ctl, dry_run_fields);
	json_t *entries =
	    read_crontab(ctl_operand(ctl, 0), system_format, get_str(ctl->options, "user"), err);

	if (entries == NULL)
		return false;
	json_object_set_new(args, "entries", entries);
	set_sources(args, ctl_operand(ctl, 0), get_str(ctl->options, "as"));
	if (get_bool(ctl->options, "print"))
		return print_sections(ctl, entries, get_str(args, "source"));

	g_autoptr(GError) error = NULL;
	json_t *result = client_change(&ctl->client, "schedule.import", args, &error);

	if (get_bool(args, "dry_run") && g_error_matches(error, DROVER_ERROR, ERR_NOT_RUNNING))
		result = preview(entries);
	else if (error != NULL)
		g_propagate_error(err, g_steal_pointer(&error));
	print_result_warning(result);
	return show_result(ctl, result, show_import);
}

const struct command cmd_schedule_import = {
	.name = "schedule import",
	.group = GROUP_SCHEDULES,
	.summary = "turn a crontab into schedules",
	.usage = "FILE|- [--system-format|--user USER] [--as NAME] [--dry-run|--print]",
	.details =
	    "They behave as under cron: on this host, with no catch-up and no timeout, free to "
	    "overlap and to leave processes running, never waiting for a slot, and with their "
	    "output mailed. Importing a file again replaces what it made before. If a line is bad, "
	    "nothing is imported. Remove the lines from cron afterwards, or both will run them.",
	.example = "crontab -l | droverctl schedule import -\n"
		   "droverctl schedule import --system-format --print /etc/cron.d/app",
	.options = FIELD_TABLES(format_fields, dry_run_fields),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_import,
};
