#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "ctl/ui/output.h"
#include "ctl/ui/progress.h"
#include "lib/base/text.h"
#include "proto/job.h"

#define LABEL_WIDTH 16

bool
is_terminal(FILE *stream)
{
	return isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

int
terminal_width(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size) < 0)
		return 0;
	return size.ws_col ? size.ws_col : 80;
}

int
terminal_height(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size) < 0)
		return 0;
	return size.ws_row ? size.ws_row : 24;
}

int
char_width(gunichar c)
{
	if (c < 0x80)
		return 1;
	return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

int
text_width(const char *utf8)
{
	int width = 0;

	for (const char *p = utf8; *p; p = g_utf8_next_char(p))
		width += char_width(g_utf8_get_char(p));
	return width;
}

static bool
use_colour(void)
{
	static int known = -1;

	if (known < 0) {
		const char *off = g_getenv("NO_COLOR");

		known = is_terminal(stdout) && (!off || !*off);
	}
	return known;
}

void
paint(GString *out, enum colour colour, const char *text)
{
	static const int codes[] = {
		[BOLD] = 1, [DIM] = 2, [RED] = 31, [GREEN] = 32, [YELLOW] = 33, [CYAN] = 36
	};

	if (colour != PLAIN && use_colour())
		g_string_append_printf(out, "\033[%dm%s\033[0m", codes[colour], text);
	else
		g_string_append(out, text);
}

enum colour
state_colour(const char *state)
{
	static const char *const words[][8] = {
		[DIM] = { "cancelled", "interrupted", "skipped" },
		[RED] = { "dead", "failed", "timed_out", "unrecoverable", "evicted", "fail" },
		[GREEN] = { "completed", "succeeded", "ok" },
		[YELLOW] = { "paused", "stalled", "warn", "backoff", "draining" },
		[CYAN] = { "running" },
	};

	for (size_t colour = 0; state && colour < G_N_ELEMENTS(words); colour++) {
		if (text_index(words[colour], state) >= 0)
			return (enum colour)colour;
	}
	return PLAIN;
}

void
wrap(GString *out, const char *text, int column, int width)
{
	g_auto(GStrv) words = g_strsplit(text, " ", 0);
	int at = column;

	for (char **word = words; *word; word++) {
		int len = text_width(*word);

		if (at > column && at + 1 + len > width) {
			g_string_append_printf(out, "\n%*s", column, "");
			at = column;
		} else if (word != words) {
			g_string_append_c(out, ' ');
			at++;
		}
		g_string_append(out, *word);
		at += len;
	}
	g_string_append_c(out, '\n');
}

void
print_json(const json_t *value)
{
	g_autoptr(GString) out = g_string_sized_new(256);

	value_dump(out, value);
	g_string_append_c(out, '\n');
	fwrite(out->str, 1, out->len, stdout);
}

G_GNUC_PRINTF(1, 0)
static char *
format_escaped(const char *fmt, va_list ap)
{
	g_autofree char *text = g_strdup_vprintf(fmt, ap);

	return text_escape(text);
}

void
print_line(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *line = format_escaped(fmt, ap);
	va_end(ap);
	puts(line);
}

void
note(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *line = format_escaped(fmt, ap);
	va_end(ap);
	progress_erase();
	fflush(stdout);
	fprintf(stderr, "droverctl: %s\n", line);
}

void
print_indented(int column, const char *lines)
{
	g_auto(GStrv) each = g_strsplit(lines ? lines : "", "\n", 0);

	for (char **line = each; *line; line++) {
		if (**line)
			print_line("%*s%s", column, "", *line);
	}
}

void
print_field(const char *label, enum colour colour, const char *value)
{
	if (!value || !*value)
		return;

	g_autoptr(GString) out = g_string_new(NULL);
	g_autofree char *padded = g_strdup_printf("%-*s ", LABEL_WIDTH, label);
	g_autofree char *escaped = text_escape(value);

	paint(out, DIM, padded);
	paint(out, colour, escaped);
	puts(out->str);
}

void
print_fieldf(const char *label, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *value = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	print_field(label, PLAIN, value);
}

int64_t
get_time(const json_t *map, const char *key)
{
	const char *text = get_str(map, key);
	int64_t ms;

	return text && time_parse(text, &ms, NULL) ? ms : 0;
}

struct clock_text
local_text(int64_t wall_ms)
{
	struct clock_text text = { "-" };
	time_t seconds = wall_ms / SECOND;
	struct tm tm;

	if (wall_ms && localtime_r(&seconds, &tm))
		strftime(text.s, sizeof text.s, "%F %T", &tm);
	return text;
}

struct clock_text
relative_text(int64_t wall_ms)
{
	struct clock_text text = { "-" };
	int64_t ago = (wall_now() - wall_ms) / SECOND * SECOND;

	if (wall_ms && ago == 0)
		g_strlcpy(text.s, "now", sizeof text.s);
	else if (wall_ms)
		g_snprintf(
		    text.s, sizeof text.s, ago > 0 ? "%s ago" : "in %s", duration_text(ABS(ago)).s);
	return text;
}

struct clock_text
age_text(int64_t wall_ms)
{
	int64_t age = (wall_now() - wall_ms) / SECOND * SECOND;

	if (wall_ms == 0)
		return (struct clock_text){ "-" };
	return age > 0 ? duration_text(age) : (struct clock_text){ "0s" };
}

char *
join_strings(const json_t *list, const char *between)
{
	GString *out = g_string_new(NULL);
	json_t *item;
	size_t i;

	json_array_foreach (list, i, item) {
		g_string_append(out, i ? between : "");
		if (json_is_string(item))
			g_string_append(out, json_string_value(item));
		else
			value_dump(out, item);
	}
	return g_string_free(out, FALSE);
}

char *
counts_text(const json_t *by_state)
{
	GString *out = g_string_new(NULL);

	for (int state = 0; state < JOB_STATES; state++) {
		int64_t n = get_int(by_state, job_state_names[state], 0);

		if (n > 0)
			g_string_append_printf(out, "%s%" PRId64 " %s", out->len ? ", " : "", n,
			    job_state_names[state]);
	}
	return g_string_free(out, FALSE);
}
