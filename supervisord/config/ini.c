#include <string.h>

#include "lib/base/error.h"
#include "supervisord/config/ini.h"

static bool
read_section(char *text, int line, const struct ini_reader *reader, void *arg, GError **err)
{
	char *last = text + strlen(text) - 1;

	if (*last != ']')
		return fail(err, ERR_INVALID,
		    "a section's line must end with ]; a comment needs a line of its own");
	*last = '\0';
	g_strstrip(++text);

	size_t len = strcspn(text, " \t");
	g_autofree char *kind = g_ascii_strdown(text, (gssize)len);

	return reader->section(arg, line, kind, g_strchug(text + len), err);
}

static bool
read_entry(char *text, int line, const struct ini_reader *reader, void *arg, GError **err)
{
	char *equals = strchr(text, '=');
	size_t word = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");

	/* Only the first word is repeated, since the rest may be a password. */
	if (word == 0 || !equals || text + word + strspn(text + word, " \t") != equals)
		return fail(err, ERR_INVALID,
		    "expected \"%.*s = value\", a [section] or a # comment", word ? (int)word : 3,
		    word ? text : "key");
	text[word] = '\0';
	return reader->entry(arg, line, text, g_strchug(equals + 1), err);
}

/* The column of a line's first word.  A blank line has 0. */
static size_t
indentation(const char *line)
{
	size_t column = 0;

	for (; *line == ' ' || *line == '\t'; line++)
		column += *line == '\t' ? 8 - column % 8 : 1;
	return *line ? column : 0;
}

static bool
is_comment(const char *line)
{
	line += strspn(line, " \t");
	return *line == '#' || *line == ';';
}

/* Returns the entry that starts at lines[*at] as one line, and moves *at to its last line. */
static char *
join_lines(char **lines, int *at)
{
	size_t depth = indentation(lines[*at]);
	g_autofree char *first = g_strstrip(g_strdup(lines[*at]));
	GString *text = g_string_new(first);

	while (text->len > 0 && text->str[text->len - 1] == '\\') {
		int next = *at + 1;

		while (lines[next] && is_comment(lines[next]))
			next++;
		if (!lines[next] || indentation(lines[next]) <= depth)
			break;

		g_autofree char *more = g_strstrip(g_strdup(lines[next]));

		do
			g_string_truncate(text, text->len - 1);
		while (text->len > 0 && g_ascii_isspace(text->str[text->len - 1]));
		g_string_append_printf(text, " %s", more);
		*at = next;
	}
	return g_string_free(text, false);
}

bool
ini_read(const char *file, char **lines, const struct ini_reader *reader, void *arg, GError **err)
{
	for (int i = 0; lines[i]; i++) {
		if (is_comment(lines[i]))
			continue;

		int line = i + 1;
		g_autofree char *text = join_lines(lines, &i);

		if (*text == '\0' || is_comment(text))
			continue;
		if (*text == '[' ? read_section(text, line, reader, arg, err) :
				   read_entry(text, line, reader, arg, err))
			continue;
		g_prefix_error(err, "%s:%d: ", file, line);
		return false;
	}
	return true;
}
