#include <sys/ioctl.h>
#include <unistd.h>

#include "ctl/ui/terminal.h"
#include "lib/base/text.h"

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
append_coloured(GString *out, enum colour colour, const char *text)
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
		[DIM] = { "cancelled", "interrupted", "skipped", "stopped" },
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
append_wrapped(GString *out, const char *text, int column, int width)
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
