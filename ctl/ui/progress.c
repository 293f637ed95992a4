#include <inttypes.h>

#include "ctl/ui/progress.h"
#include "ctl/ui/terminal.h"
#include "lib/base/clock.h"

#define BAR_WIDTH_MAX 30

static bool on_screen;

bool
progress_wanted(void)
{
	static int known = -1;

	if (known < 0)
		known = is_terminal(stderr);
	return known;
}

static void
append_time_left(GString *line, const struct progress *progress, int64_t done, int64_t total)
{
	int64_t elapsed = steady_now() - progress->started;
	int64_t done_since = done - progress->done_at_start;

	if (done_since <= 0 || elapsed < PROGRESS_INTERVAL)
		return;

	int64_t left = (int64_t)((double)elapsed * (double)(total - done) / (double)done_since);
	g_string_append_printf(line, "  %s left", duration_text((left / SECOND + 1) * SECOND).s);
}

void
progress_show(struct progress *progress, int64_t done, int64_t total, const char *remark)
{
	if (!progress_wanted() || total <= 0)
		return;

	int64_t now = steady_now();
	if (!progress->started)
		*progress = (struct progress){ .started = now, .done_at_start = done };
	if (now - progress->drawn < PROGRESS_INTERVAL / 2)
		return;
	progress->drawn = now;

	/* Leave the last column free, because a line that wraps cannot be overwritten. */
	int room = terminal_width(stderr) - 1;
	int bar = MIN(room / 4, BAR_WIDTH_MAX);
	g_autoptr(GString) line = g_string_new("[");

	for (int i = 0; i < bar; i++)
		g_string_append_c(line, i < bar * done / total ? '#' : '.');
	g_string_append_printf(line, "] %" PRId64 "/%" PRId64, done, total);
	append_time_left(line, progress, done, total);
	if (remark && *remark)
		g_string_append_printf(line, "  %s", remark);
	fflush(stdout);
	fprintf(stderr, "\r%.*s\033[K", MAX(room, 0), line->str);
	on_screen = true;
}

void
progress_erase(void)
{
	if (on_screen)
		fputs("\r\033[K", stderr);
	on_screen = false;
}
