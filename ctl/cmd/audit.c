/* The audit command.  It reads the audit log's files itself, so it needs no supervisor. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"
#include "proto/files/auditlog.h"

#define FOLLOW_INTERVAL 200

static const struct field audit_options[] = {
	{ "since", FIELD_MOMENT, "WHEN", "only events since: a duration, date or time" },
	{ "until", FIELD_MOMENT, "WHEN", "only events before" },
	{ "job", FIELD_INT, "ID", "only events about this job", .min = 1, .max = INT64_MAX },
	{ "event", FIELD_NAME, "EVENT", "only events of this kind", FIELD_LIST },
	{ "stream", FIELD_CHOICE, "STREAM", "only this stream", .choices = auditlog_streams },
	{ "follow", FIELD_BOOL, NULL, "keep printing events as they are written", .letter = 'f' },
	{ 0 },
};

/* Returns an option that is a time, or a duration ago, in wall milliseconds; 0 if it is unset. */
static int64_t
time_option(const json_t *options, const char *key)
{
	const char *text = get_str(options, key);
	int64_t ms = 0;

	if (text && duration_parse(text, &ms, NULL))
		ms = wall_now() - ms;
	else if (text)
		time_parse(text, &ms, NULL);
	return text ? MAX(ms, 1) : 0;
}

static bool
is_wanted(const json_t *options, const json_t *event)
{
	const json_t *kinds = json_object_get(options, "event");
	int64_t job = get_int(options, "job", 0);

	return (!kinds || list_has(kinds, get_str(event, "event"))) &&
	    (!job || get_int(event, "job_id", 0) == job ||
		get_int(event, "returned_job_id", 0) == job);
}

/* Texts of which a wanted line has one, for each of the two options that is given. */
struct clues {
	char *job;
	GPtrArray *events;
};

static bool
has_clues(const char *line, void *arg)
{
	const struct clues *clues = arg;

	if (clues->job && !auditlog_line_has_number(line, strlen(line), clues->job))
		return false;
	for (guint i = 0; i < clues->events->len; i++)
		if (strstr(line, clues->events->pdata[i]))
			return true;
	return clues->events->len == 0;
}

static void
print_event(json_t *event)
{
	static const char *const omitted_keys[] = { "ts", "event", "host", "supervisor_pid", "uid",
		NULL };
	g_autoptr(GString) line = g_string_new(NULL);
	const char *key;
	json_t *value;

	g_string_printf(
	    line, "%s  %-20s", local_text(get_time(event, "ts")).s, get_str(event, "event"));
	json_object_foreach (event, key, value) {
		const char *word = json_string_value(value);

		if (json_is_null(value) || text_index(omitted_keys, key) >= 0)
			continue;
		g_string_append_printf(line, " %s=", key);
		if (word && *word && !strpbrk(word, " \"="))
			g_string_append(line, word);
		else
			value_dump(line, value);
	}
	print_line("%s", g_strchomp(line->str));
}

static void
on_skipped(const char *path, int64_t line, const char *why)
{
	if (line)
		print_note("skipped %s:%" PRId64 ": %s", path, line, why);
	else
		print_note("skipped %s: %s", path, why);
}

static bool
check_readable(const struct ctl *ctl, GError **err)
{
	g_autofree char *folder = g_build_filename(ctl->dir, "audit", NULL);

	if (access(folder, R_OK | X_OK) == 0)
		return true;
	if (errno == EACCES)
		return fail(err, ERR_FORBIDDEN,
		    "no permission to read %s; run as the supervisor's user, or as root", folder);
	if (access(ctl->dir, F_OK) < 0)
		return fail(err, ERR_NOT_FOUND, "there is no directory %s; check --dir", ctl->dir);
	print_note("there is no audit log in %s", ctl->dir);
	return true;
}

static bool
run_audit(struct ctl *ctl, GError **err)
{
	int64_t job = get_int(ctl->options, "job", 0);
	g_autofree char *job_text = job ? g_strdup_printf("job_id\":%" PRId64, job) : NULL;
	g_autoptr(GPtrArray) events = g_ptr_array_new();
	const json_t *kind;
	size_t i;

	json_array_foreach (json_object_get(ctl->options, "event"), i, kind)
		g_ptr_array_add(events, (char *)json_string_value(kind));

	struct auditlog_query query = { ctl->dir, get_str(ctl->options, "stream"),
		time_option(ctl->options, "since"), time_option(ctl->options, "until"),
		get_bool(ctl->options, "follow"), on_skipped, has_clues,
		&(struct clues){ job_text, events } };

	if (!check_readable(ctl, err))
		return false;

	struct auditlog *log = auditlog_open(&query);
	bool found = false;

	for (;;) {
		g_autoptr(json_t) event = auditlog_next(log);

		if (event && is_wanted(ctl->options, event)) {
			ctl->json ? print_json(event) : print_event(event);
			found = true;
		}
		if (event)
			continue;
		if (!query.follow || fflush(stdout) != 0 ||
		    (query.until && wall_now() > query.until))
			break;
		sleep_unless_interrupted(FOLLOW_INTERVAL);
	}
	auditlog_close(log);
	if (!found && !ctl->json && json_object_get(ctl->options, "event"))
		print_note("no event matches; drover-audit(5) lists their names");
	return true;
}

const struct command cmd_audit = {
	.name = "audit",
	.group = GROUP_DIAGNOSIS,
	.summary = "show who did what on this host, and when",
	.details = "Merges the audit log's streams by time. It reads the files, so no supervisor "
		   "need run.",
	.example = "droverctl audit --job 42\ndroverctl audit --since 2h --event worker_exited",
	.options = FIELD_TABLES(audit_options),
	.run = run_audit,
};
