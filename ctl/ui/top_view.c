/* A frame is a header and then a table for each section.  The sections share the height evenly. */
#include <inttypes.h>
#include <string.h>

#include "ctl/ui/cells.h"
#include "ctl/ui/schedule_view.h"
#include "ctl/ui/service_view.h"
#include "ctl/ui/top_view.h"
#include "ctl/ui/workflow_view.h"
#include "proto/job.h"

#define COLUMNS(...) ((const struct column[]){ __VA_ARGS__, { 0 } })
#define DIRECTORY_WIDTH 18

static void
add_queue(table_t *table, const json_t *queue, const struct top_frame *frame)
{
	const json_t *rate = json_object_get(frame->rates, get_str(queue, "queue"));

	queue_add_counts(table, queue);
	if (rate)
		table_printf(table, "%.*f", json_real_value(rate) < 100, json_real_value(rate));
	else
		table_text(table, NULL);
}

static void
add_worker(table_t *table, const json_t *worker, const struct top_frame *frame)
{
	worker_add_cells(table, worker);
}

/* Runs often differ only in the end of their directories, so a long one loses its beginning. */
static void
add_directory(table_t *table, const json_t *job)
{
	const char *dir = job_directory(job), *end = dir;

	while (
	    end && strlen(end) > DIRECTORY_WIDTH && strchr(end + 1, '/') && strchr(end + 1, '/')[1])
		end = strchr(end + 1, '/');
	table_text(table, end == dir ? dir : end + 1);
}

/* A job that says what it is doing needs no command to tell it by. */
static void
add_service(table_t *table, const json_t *row, const struct top_frame *frame)
{
	service_add_row(table, row);
}

static void
add_running(table_t *table, const json_t *job, const struct top_frame *frame)
{
	g_autofree char *command = job_command(job), *progress = job_progress_text(job);
	const char *step = get_str(job, "step");
	int64_t timeout = get_int(job, "timeout_ms", 0);

	table_int(table, get_int(job, "id", 0));
	table_text(table, get_str(job, "name"));
	table_text(table, str_is(job, "queue", "default") ? NULL : get_str(job, "queue"));
	table_printf(table, "%s%s%s", age_text(get_time(job, "started_at")).s, timeout ? "/" : "",
	    timeout ? duration_text(timeout).s : "");
	add_directory(table, job);
	if (step || *progress)
		table_printf(
		    table, "%s%s%s", step ? step : "", step && *progress ? ": " : "", progress);
	else
		table_text(table, command);
}

static void
add_paused(table_t *table, const json_t *job, const struct top_frame *frame)
{
	const json_t *gate = json_object_get(job, "gate");
	const char *question = get_str(gate, "message"), *error = get_str(job, "error");

	table_int(table, get_int(job, "id", 0));
	table_text(table, get_str(job, "name"));
	add_directory(table, job);
	if (json_is_object(gate))
		table_printf(table, "approve %s%s%s", get_str(gate, "name"), question ? ": " : "",
		    question ? question : "");
	else
		table_printf(table, "retry or cancel: %s", error ? error : "");
}

static void
add_failed(table_t *table, const json_t *job, const struct top_frame *frame)
{
	table_int(table, get_int(job, "id", 0));
	table_text(table, get_str(job, "name"));
	table_text(table, relative_text(get_time(job, "finished_at")).s);
	table_coloured(table, RED, get_str(job, "error"));
}

static void
add_schedule(table_t *table, const json_t *schedule, const struct top_frame *frame)
{
	g_autofree char *next = schedule_next_text(schedule, false);

	table_text(table, get_str(schedule, "name"));
	table_coloured(table, get_str(schedule, "error") ? RED : state_colour(next), next);
	table_text(table, get_str(schedule, "expr"));
}

static const struct section {
	const char *key;
	void (*add)(table_t *table, const json_t *row, const struct top_frame *frame);
	const struct column *columns;
	bool complete; /* the sample has all its rows, so those that do not fit can be counted */
} sections[] = {
	{ "queues", add_queue, COLUMNS(QUEUE_COLUMNS, { "DONE/S", COLUMN_RIGHT }), true },
	{ "workers", add_worker, COLUMNS({ "WORKER", COLUMN_SHRINKS }, WORKER_COLUMNS), true },
	{ "services", add_service, service_columns, true },
	{ "running", add_running,
	    COLUMNS({ "RUNNING", COLUMN_RIGHT }, { "NAME", COLUMN_SHRINKS },
		{ "QUEUE", COLUMN_SHRINKS | COLUMN_OPTIONAL }, { "FOR", COLUMN_RIGHT },
		{ "DIRECTORY", COLUMN_SHRINKS | COLUMN_OPTIONAL }, { "DOING", COLUMN_SHRINKS }) },
	{ "paused", add_paused,
	    COLUMNS({ " PAUSED", COLUMN_RIGHT }, { "NAME", COLUMN_SHRINKS },
		{ "DIRECTORY", COLUMN_SHRINKS | COLUMN_OPTIONAL }, { "AWAITS", COLUMN_SHRINKS }) },
	{ "failed", add_failed,
	    COLUMNS({ " FAILED", COLUMN_RIGHT }, { "NAME", COLUMN_SHRINKS }, { "WHEN" },
		{ "ERROR", COLUMN_SHRINKS }) },
	{ "schedules", add_schedule,
	    COLUMNS({ "SCHEDULE", COLUMN_SHRINKS }, { "NEXT" }, { "EXPRESSION", COLUMN_SHRINKS }) },
};

#define SECTIONS G_N_ELEMENTS(sections)

/* Returns how many lines it took. */
static int
render_header(const struct top_frame *frame, GString *out)
{
	const json_t *status = json_object_get(frame->sample, "status");
	const json_t *store = json_object_get(status, "store");
	g_autofree char *counts = counts_text(json_object_get(status, "jobs"));
	g_autofree char *dir = text_escape(frame->dir), *kind = text_escape(get_str(store, "kind"));
	g_autofree char *error = text_escape(frame->error);

	append_coloured(out, BOLD, "Drover");
	g_string_append_printf(out, "  %s  ", local_text(wall_now()).s);
	if (status) {
		g_string_append_printf(
		    out, "pid %" PRId64 "  %s ", get_int(status, "supervisor_pid", 0), kind);
		append_coloured(out, get_bool(store, "ok") ? GREEN : RED,
		    get_bool(store, "ok") ? "ok" : "away");
		g_string_append(out, "  ");
	}
	g_string_append_printf(out, "%s\n", dir);
	if (*error)
		append_coloured(out, RED, error);
	else
		g_string_append(out, *counts ? counts : "no jobs");
	g_string_append_c(out, '\n');
	return 2;
}

/* Gives each section a row in turn, so that no long one pushes another off the screen. */
static void
divide_lines(const size_t *wanted, size_t *granted, int lines)
{
	for (bool gave = true; gave;) {
		gave = false;
		for (size_t i = 0; i < SECTIONS; i++) {
			/* The first row brings a blank line and the titles with it. */
			int cost = granted[i] == 0 ? 3 : 1;

			if (granted[i] < wanted[i] && cost <= lines) {
				granted[i]++;
				lines -= cost;
				gave = true;
			}
		}
	}
}

static void
render_section(const struct top_frame *frame, size_t index, size_t lines, int width, GString *out)
{
	const struct section *section = &sections[index];
	const json_t *rows = json_object_get(frame->sample, section->key);
	g_autoptr(table_t) table = table_new(section->columns);
	size_t all = json_array_size(rows), shown = lines < all && lines > 1 ? lines - 1 : lines;

	for (size_t i = 0; i < shown; i++)
		section->add(table, json_array_get(rows, i), frame);
	g_string_append_c(out, '\n');
	table_render(table, out, width);
	if (shown < lines) {
		g_autofree char *more = g_strdup_printf("and %zu%s more", all - shown,
		    section->complete || all < TOP_ROWS ? "" : " or");

		append_coloured(out, DIM, more);
		g_string_append_c(out, '\n');
	}
}

void
top_render(const struct top_frame *frame, GString *out, int width, int height)
{
	size_t wanted[SECTIONS], granted[SECTIONS] = { 0 };
	int used = render_header(frame, out);

	for (size_t i = 0; i < SECTIONS; i++)
		wanted[i] = json_array_size(json_object_get(frame->sample, sections[i].key));
	divide_lines(wanted, granted, height ? height - used : INT_MAX);
	for (size_t i = 0; i < SECTIONS; i++) {
		if (granted[i] > 0)
			render_section(frame, i, granted[i], width, out);
	}
}
