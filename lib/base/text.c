#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

/* True for invalid UTF-8, control characters, and marks that break or reorder a line. */
static bool
is_unsafe(gunichar c)
{
	return c > 0x10ffff || g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) ||
	    (c >= 0x2066 && c <= 0x2069);
}

static void
append_escaped(GString *out, const char *s, const char *also_escape)
{
	static const char raw[] = "\n\r\t", escaped[] = "nrt";

	while (*s) {
		const char *special = strchr(raw, *s);

		if (special) {
			g_string_append_printf(out, "\\%c", escaped[special - raw]);
			s++;
		} else if (is_unsafe(g_utf8_get_char_validated(s, -1))) {
			g_string_append_printf(out, "\\x%02x", (guchar)*s++);
		} else {
			if (strchr(also_escape, *s))
				g_string_append_c(out, '\\');
			g_string_append_len(out, s, g_utf8_next_char(s) - s);
			s = g_utf8_next_char(s);
		}
	}
}

char *
text_escape(const char *s)
{
	GString *out = g_string_new(NULL);

	append_escaped(out, s ? s : "", "");
	return g_string_free(out, FALSE);
}

char *
text_shell_word(const char *s)
{
	static const char bare[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_";
	g_autofree char *shown = text_escape(s);

	if (*s && s[strspn(s, bare)] == '\0')
		return g_strdup(s);
	if (strcmp(shown, s) == 0)
		return g_shell_quote(s);

	GString *out = g_string_new("$'");

	append_escaped(out, s, "'\\");
	g_string_append_c(out, '\'');
	return g_string_free(out, FALSE);
}

#define WORD_MAX 64

/* Counts the edits that turn a into b.  Swapping two adjacent letters counts as one. */
static int
edit_distance(const char *a, const char *b)
{
	int m = (int)strnlen(a, WORD_MAX), n = (int)strnlen(b, WORD_MAX);
	int d[WORD_MAX + 1][WORD_MAX + 1] = { 0 };

	for (int i = 0; i <= m; i++) {
		for (int j = 0; j <= n; j++) {
			if (i == 0 || j == 0) {
				d[i][j] = i + j;
				continue;
			}
			d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1,
			    d[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
		}
	}
	return d[m][n];
}

/* As "attempts" is of "max_attempts". */
static bool
is_last_part(const char *word, const char *name)
{
	size_t before = strlen(name) - strlen(word);

	return g_str_has_suffix(name, word) && before > 0 && strchr("-_", name[before - 1]);
}

const char *
text_nearest(const char *word, const char *const *candidates)
{
	const char *nearest = NULL;
	int least = MAX(2, (int)strnlen(word, WORD_MAX) / 3) + 1;

	for (; *candidates; candidates++) {
		int d = edit_distance(word, *candidates);

		if (strlen(word) >= 3 && g_str_has_prefix(*candidates, word))
			d = MIN(d, 2);
		if (strlen(word) >= 5 && is_last_part(word, *candidates))
			d = 0;
		if (d < least) {
			least = d;
			nearest = *candidates;
		}
	}
	return nearest;
}

void
text_append_int(GString *out, int64_t n)
{
	char buf[20], *end = buf + sizeof buf, *at = end;
	uint64_t rest = n < 0 ? -(uint64_t)n : (uint64_t)n;

	do
		*--at = (char)('0' + rest % 10);
	while ((rest /= 10) > 0);
	if (n < 0)
		*--at = '-';
	text_append(out, at, end - at);
}

int
text_index(const char *const *words, const char *word)
{
	for (int i = 0; word && words[i]; i++)
		if (strcmp(words[i], word) == 0)
			return i;
	return -1;
}

static char **
split_utf8_lines(const char *name, const char *at, const char *end, GError **err)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	/* A lone CR ends a line only in a file that has no LF at all. */
	char separator = memchr(at, '\n', end - at) ? '\n' : '\r';

	while (at < end) {
		const char *stop = memchr(at, separator, end - at);
		size_t len = (stop ? stop : end) - at;
		const char *next = stop ? stop + 1 : end;

		if (memchr(at, '\0', len)) {
			fail(err, ERR_INVALID, "%s:%u: a NUL byte; save the file as UTF-8 text",
			    name, lines->len + 1);
			return NULL;
		}
		while (len > 0 && at[len - 1] == '\r')
			len--;
		/* Drop a BOM on any line, since files get concatenated. */
		if (len >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0) {
			at += 3;
			len -= 3;
		}
		g_ptr_array_add(lines, g_strndup(at, len));
		at = next;
	}
	g_ptr_array_add(lines, NULL);
	return (char **)g_ptr_array_free(g_steal_pointer(&lines), FALSE);
}

char **
text_split_lines(const char *name, const char *data, size_t len, GError **err)
{
	if (len < 2 || (memcmp(data, "\xff\xfe", 2) != 0 && memcmp(data, "\xfe\xff", 2) != 0))
		return split_utf8_lines(name, data, data + len, err);

	g_autofree char *utf8 = g_convert(data, (gssize)len, "UTF-8", "UTF-16", NULL, &len, NULL);

	if (utf8)
		return split_utf8_lines(name, utf8, utf8 + len, err);
	fail(err, ERR_INVALID, "%s:1: broken UTF-16; save the file as UTF-8 text", name);
	return NULL;
}

char **
text_read_lines(const char *path, GError **err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = is_stdin ? "standard input" : path;
	g_autoptr(GString) data = g_string_new(NULL);
	FILE *file = is_stdin ? stdin : fopen(path, "re");
	char buf[16384];

	for (size_t n = sizeof buf; file && n == sizeof buf;) {
		n = fread(buf, 1, sizeof buf, file);
		g_string_append_len(data, buf, (gssize)n);
	}

	int error = !file || ferror(file) ? errno : 0;

	if (file && !is_stdin)
		fclose(file);
	if (error == 0)
		return text_split_lines(name, data->str, data->len, err);
	fail(err, ERR_INVALID, "cannot read %s: %s", name, g_strerror(error));
	return NULL;
}

const char *
plural(int64_t n)
{
	return n == 1 ? "" : "s";
}
