/* The list command, which prints the jobs that match some filters. */
#include <inttypes.h>

#include "ctl/common/listing.h"
#include "ctl/ui/workflow_view.h"
#include "proto/requests.h"

static const struct column columns[] = {
	{ "ID", COLUMN_RIGHT },
	{ "STATE" },
	{ "NAME", COLUMN_SHRINKS },
	{ "QUEUE", COLUMN_SHRINKS },
	{ "AGE", COLUMN_RIGHT },
	{ "RAN", COLUMN_RIGHT },
	{ "NOTE", COLUMN_SHRINKS | COLUMN_OPTIONAL },
	{ 0 },
};

static void
add_blockers(table_t *table, const json_t *job)
{
	g_autofree char *after = join_strings(json_object_get(job, "after"), " ");
	const char *lock = get_str(job, get_str(job, "lock") ? "lock" : "lock_path");

	if (*after && lock)
		table_printf(table, "after %s, with lock %s", after, lock);
	else if (*after)
		table_printf(table, "after %s", after);
	else if (lock)
		table_printf(table, "wants lock %s", lock);
	else
		table_text(table, NULL);
}

/* Appends a part of the note, if there is one. */
static void
add_part(GString *note, const char *before, const char *text)
{
	if (text && *text)
		g_string_append_printf(note, "%s%s%s", note->len > 0 ? ", " : "", before, text);
}

static void
add_note(table_t *table, const json_t *job)
{
	bool completed = str_is(job, "state", "completed");
	g_autofree char *suspension = job_suspension_text(job), *progress = job_progress_text(job);
	g_autoptr(GString) note = g_string_new(suspension);

	if (!suspension && str_is(job, "state", "blocked")) {
		add_blockers(table, job);
		return;
	}
	if (!suspension && str_is(job, "state", "delayed"))
		add_part(note, "due ", relative_text(get_time(job, "run_at")).s);
	add_part(note, "step ", get_str(job, "step"));
	add_part(note, "", completed ? NULL : progress);
	if (!completed && get_str(job, "error"))
		g_string_append_printf(
		    note, "%s%s", note->len > 0 ? ": " : "", get_str(job, "error"));
	table_text(table, note->str);
}

static void
add_row(table_t *table, const json_t *job)
{
	int64_t started = get_time(job, "started_at"), finished = get_time(job, "finished_at");
	/* A job may end long after its last attempt.  Release 0.1 gives only the times. */
	int64_t ran = get_int(job, "duration_ms", MAX(finished - started, 0));

	table_int(table, get_int(job, "id", 0));
	table_state(table, get_str(job, "state"));
	table_text(table, get_str(job, "name"));
	table_text(table, get_str(job, "queue"));
	table_text(table, age_text(get_time(job, "created_at")).s);
	if (started && str_is(job, "state", "running"))
		table_text(table, age_text(started).s);
	else
		table_text(table, started && finished ? duration_text(ran).s : NULL);
	add_note(table, job);
}

static bool
run_list(struct ctl *ctl, GError **err)
{
	bool limited = json_object_get(ctl->options, "limit");
	bool filtered = json_object_size(ctl->options) > (limited ? 1 : 0);
	struct listing listing = { "list", "jobs", columns, add_row,
		filtered ? "no job matches" : "there are no jobs" };

	fields_fill(list_fields, ctl->options);

	int64_t limit = get_int(ctl->options, "limit", 0);
	int64_t shown = listing_print(ctl, &listing, err);

	if (shown == limit && !limited && !ctl->json && is_terminal(stdout))
		print_note("these are the newest %" PRId64 "; --limit 0 shows all", shown);
	return shown >= 0;
}

const struct command cmd_list = {
	.name = "list",
	.group = GROUP_JOBS,
	.summary = "list jobs, newest first",
	.usage = "[FILTERS] [--limit N]",
	.example = "droverctl list --state dead --since 24h",
	.options = FIELD_TABLES(filter_fields, list_fields),
	.run = run_list,
};
