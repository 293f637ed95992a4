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
read_entry(char *text, const struct ini_reader *reader, void *arg, GError **err)
{
	char *equals = strchr(text, '=');
	size_t word = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");

	/* Only the first word is repeated, since the rest may be a password. */
	if (word == 0 || !equals || text + word + strspn(text + word, " \t") != equals)
		return fail(err, ERR_INVALID,
		    "expected \"%.*s = value\", a [section] or a # comment", word ? (int)word : 3,
		    word ? text : "key");
	text[word] = '\0';
	return reader->entry(arg, text, g_strchug(equals + 1), err);
}

bool
ini_read(const char *file, char **lines, const struct ini_reader *reader, void *arg, GError **err)
{
	for (int i = 0; lines[i]; i++) {
		g_autofree char *text = g_strstrip(g_strdup(lines[i]));

		if (*text == '\0' || *text == '#' || *text == ';')
			continue;
		if (*text == '[' ? read_section(text, i + 1, reader, arg, err) :
				   read_entry(text, reader, arg, err))
			continue;
		g_prefix_error(err, "%s:%d: ", file, i + 1);
		return false;
	}
	return true;
}
