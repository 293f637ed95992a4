/* The top command.  It takes samples and controls the terminal; ui/top_view.c renders them. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"
#include "ctl/ui/service_view.h"
#include "ctl/ui/top_view.h"

/* Use the alternate screen, hide the cursor, and do not wrap lines if the window shrinks. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"

#define FAILED_ROWS 20
#define SCHEDULES_INTERVAL (10 * SECOND)

static const struct field top_fields[] = {
	{ "interval_ms", FIELD_DURATION, "D", "the time between samples", .min = 100, .max = HOUR,
	    .preset = "1s" },
	{ "once", FIELD_BOOL, NULL, "print one sample and exit, as when stdout is no terminal" },
	{ 0 },
};

struct top {
	struct ctl *ctl;
	struct top_frame frame;
	json_t *finished; /* {queue: jobs}, as counted at the last sample */
	int64_t counted_at;
	json_t *schedules; /* there may be thousands, so they are fetched only when stale */
	int64_t schedules_stale_at;
};

struct sort_item {
	int64_t key;
	json_t *row;
};

static int
compare_sort_items(const void *a, const void *b)
{
	int64_t x = ((const struct sort_item *)a)->key, y = ((const struct sort_item *)b)->key;

	return (x > y) - (x < y);
}

/*
 * Returns the first TOP_ROWS rows in order of the time under key, or in reverse order if sign is
 * -1.  Rows that have no time come last.
 */
static json_t *
sorted_by_time(const json_t *rows, const char *key, int sign)
{
	g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(struct sort_item));
	json_t *sorted = json_array(), *row;
	size_t i;

	json_array_foreach (rows, i, row) {
		int64_t time = get_time(row, key);
		struct sort_item item = { time ? sign * time : INT64_MAX, row };

		g_array_append_val(items, item);
	}
	g_array_sort(items, compare_sort_items);
	for (i = 0; i < MIN(items->len, TOP_ROWS); i++)
		json_array_append(sorted, g_array_index(items, struct sort_item, i).row);
	return sorted;
}

/* Computes how many jobs each queue has finished per second since the last sample. */
static void
update_rates(struct top *top, const json_t *queues)
{
	g_autoptr(json_t) before = g_steal_pointer(&top->finished);
	int64_t now = steady_now();
	double seconds = (double)MAX(now - top->counted_at, 1) / SECOND;
	json_t *queue;
	size_t i;

	top->finished = json_object();
	top->counted_at = now;
	top->frame.rates = before ? json_object() : NULL;
	json_array_foreach (queues, i, queue) {
		const json_t *jobs = json_object_get(queue, "jobs");
		const char *name = get_str(queue, "queue");
		int64_t n = get_int(jobs, "completed", 0) + get_int(jobs, "dead", 0);

		set_int(top->finished, name, n);
		if (before)
			json_object_set_new(top->frame.rates, name,
			    json_real((double)MAX(n - get_int(before, name, 0), 0) / seconds));
	}
}

static bool
sample_status_and_queues(struct top *top, GError **err)
{
	g_autoptr(json_t) status = client_query(&top->ctl->client, "status", NULL, err);

	if (!status)
		return false;
	json_object_set(top->frame.sample, "status", status);
	json_object_set(top->frame.sample, "workers", json_object_get(status, "workers"));
	json_object_set_new(
	    top->frame.sample, "services", service_rows(json_object_get(status, "services")));

	g_autoptr(json_t) list = client_query(&top->ctl->client, "queue.list", NULL, err);
	if (!list)
		return false;
	json_object_set(top->frame.sample, "queues", json_object_get(list, "queues"));
	update_rates(top, json_object_get(list, "queues"));
	return true;
}

/* Samples the newest jobs of a state, and orders them as sorted_by_time() does. */
static bool
sample_jobs(struct top *top, GError **err)
{
	static const struct {
		const char *section, *state;
		int rows;
		const char *time;
		int sign;
	} lists[] = {
		{ "running", "running", TOP_ROWS, "started_at", 1 },
		{ "paused", "paused", TOP_ROWS, "started_at", 1 },
		{ "failed", "dead", FAILED_ROWS, "finished_at", -1 },
	};
	const json_t *counts =
	    json_object_get(json_object_get(top->frame.sample, "status"), "jobs");

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		g_autoptr(json_t) args =
		    json_pack("{s[s] si}", "state", lists[i].state, "limit", lists[i].rows);
		g_autoptr(json_t) page = get_int(counts, lists[i].state, 1) == 0 ?
		    json_object() :
		    client_query(&top->ctl->client, "list", args, err);

		if (!page)
			return false;
		json_object_set_new(top->frame.sample, lists[i].section,
		    sorted_by_time(json_object_get(page, "jobs"), lists[i].time, lists[i].sign));
	}
	return true;
}

static bool
fetch_schedules(struct top *top, GError **err)
{
	g_autoptr(json_t) args = json_object();
	g_autoptr(json_t) all = json_array();

	do {
		g_autoptr(json_t) page =
		    client_query(&top->ctl->client, "schedule.list", args, err);
		json_t *next = json_object_get(page, "next");

		if (!page)
			return false;
		json_array_extend(all, json_object_get(page, "schedules"));
		json_object_set(args, "cursor", next ? next : json_null());
	} while (!json_is_null(json_object_get(args, "cursor")));

	json_decref(top->schedules);
	top->schedules = sorted_by_time(all, "next_at", 1);
	top->schedules_stale_at =
	    json_array_size(all) > TOP_ROWS ? steady_now() + SCHEDULES_INTERVAL : 0;
	return true;
}

static bool
sample_schedules(struct top *top, GError **err)
{
	if (steady_now() >= top->schedules_stale_at && !fetch_schedules(top, err))
		return false;
	json_object_set(top->frame.sample, "schedules", top->schedules);
	return true;
}

static void
frame_clear(struct top_frame *frame)
{
	json_decref(g_steal_pointer(&frame->sample));
	json_decref(g_steal_pointer(&frame->rates));
	g_clear_pointer(&frame->error, g_free);
}

static bool
sample(struct top *top, GError **err)
{
	frame_clear(&top->frame);
	top->frame.sample = json_object();
	return sample_status_and_queues(top, err) && sample_jobs(top, err) &&
	    sample_schedules(top, err);
}

/* Appends as much of a line as fits in room columns, and all of its colour codes. */
static void
append_clipped(GString *out, const char *line, int room)
{
	for (const char *end; *line; line = end) {
		bool is_code = *line == '\033';

		end = is_code ? line + strcspn(line, "m") + 1 : g_utf8_next_char(line);
		room -= is_code ? 0 : char_width(g_utf8_get_char(line));
		if (is_code || room >= 0)
			g_string_append_len(out, line, end - line);
	}
}

static void
draw(const struct top_frame *frame)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GString) out = g_string_new(NULL);
	int width = terminal_width(stdout), height = terminal_height(stdout);

	top_render(frame, text, width, height);

	/* Overwrite each line of the old frame, in one write, so that nothing flickers. */
	g_auto(GStrv) lines = g_strsplit(text->str, "\n", 0);
	char **line = lines;
	for (int row = 1; row <= height; row++) {
		g_string_append_printf(out, "\033[%dH\033[K", row);
		append_clipped(out, *line ? *line++ : "", width);
	}
	fputs(out->str, stdout);
	fflush(stdout);
}

static void
on_resize(int signal)
{
	/* The handler exists only so that the signal interrupts poll(). */
}

/* Draws the frame, again after each resize, until the deadline.  False if it is time to quit. */
static bool
show_until(const struct top_frame *frame, int keyboard, int64_t deadline)
{
	struct pollfd watch = { keyboard, POLLIN };
	char key;

	do {
		draw(frame);
		if (poll(&watch, 1, (int)MAX(deadline - steady_now(), 0)) > 0 &&
		    (read(keyboard, &key, 1) <= 0 || g_ascii_tolower(key) == 'q'))
			return false;
	} while (!interrupt_signal() && steady_now() < deadline);
	return !interrupt_signal();
}

static void
run_screen(struct top *top, int64_t interval)
{
	static char buffer[1 << 16];
	struct termios before, raw;
	int keyboard = tcgetattr(STDIN_FILENO, &before) == 0 ? STDIN_FILENO : -1;

	interrupt_catch();
	signal(SIGWINCH, on_resize);
	if (keyboard >= 0) {
		raw = before;
		raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
		/* Stopping or dumping core would leave the terminal in this state. */
		raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;
		tcsetattr(keyboard, TCSANOW, &raw);
	}
	setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
	fputs(ENTER_SCREEN, stdout);
	do {
		g_autoptr(GError) error = NULL;

		if (!sample(top, &error))
			top->frame.error = g_strdup(error->message);
	} while (!interrupt_signal() && show_until(&top->frame, keyboard, steady_now() + interval));
	fputs(LEAVE_SCREEN, stdout);
	if (keyboard >= 0)
		tcsetattr(keyboard, TCSAFLUSH, &before);
}

static bool
print_once(struct top *top, GError **err)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (!sample(top, err))
		return false;
	if (top->ctl->json)
		print_json(top->frame.sample);
	else
		top_render(&top->frame, out, terminal_width(stdout), 0);
	fputs(out->str, stdout);
	return true;
}

static bool
run_top(struct ctl *ctl, GError **err)
{
	struct top top = { ctl, .frame.dir = ctl->dir };
	bool ok = client_connect(&ctl->client, err);

	fields_fill(top_fields, ctl->options);
	if (ok && (ctl->json || get_bool(ctl->options, "once") || !is_terminal(stdout)))
		ok = print_once(&top, err);
	else if (ok)
		run_screen(&top, get_int(ctl->options, "interval_ms", SECOND));
	frame_clear(&top.frame);
	json_decref(top.finished);
	json_decref(top.schedules);
	return ok;
}

const struct command cmd_top = {
	.name = "top",
	.group = GROUP_DIAGNOSIS,
	.summary = "watch queues, workers, jobs, failures and schedules",
	.usage = "[--interval D] [--once]",
	.details = "Press q to quit.",
	.example = "droverctl top --interval 5s",
	.options = FIELD_TABLES(top_fields),
	.run = run_top,
};
