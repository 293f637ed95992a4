#include "lib/base/envfile.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

#define FILE_MAX (1 << 20)
#define BLANKS " \t"

struct cursor {
	char **line; /* a quoted value may run over several */
	const char *at;
};

static void
skip_blanks(struct cursor *c)
{
	c->at += strspn(c->at, BLANKS);
}

static bool
at_end(struct cursor *c)
{
	skip_blanks(c);
	return *c->at == '\0' || *c->at == '#';
}

/* Consumes the character at the cursor, or the escape there, and returns what it stands for. */
static char
read_escaped_char(struct cursor *c)
{
	static const char written[] = "nrt\"\\$`", meant[] = "\n\r\t\"\\$`";
	const char *known = c->at[0] == '\\' && c->at[1] ? strchr(written, c->at[1]) : NULL;

	if (!known)
		return *c->at++;
	c->at += 2;
	return meant[known - written];
}

/* This and the next two return a description of the mistake, or NULL if there is none. */
static const char *
read_quoted(struct cursor *c, GString *value)
{
	char quote = *c->at++;

	while (*c->at != quote) {
		if (*c->at != '\0') {
			g_string_append_c(value, quote == '"' ? read_escaped_char(c) : *c->at++);
		} else if (c->line[1]) {
			g_string_append_c(value, '\n');
			c->at = *++c->line;
		} else {
			return "the quote that opens here is never closed";
		}
	}
	c->at++;
	return at_end(c) ? NULL : "text follows the closing quote; quote the whole value";
}

static const char *
read_value(struct cursor *c, GString *value)
{
	skip_blanks(c);
	if (*c->at == '"' || *c->at == '\'')
		return read_quoted(c, value);
	/* A # starts a comment only after a blank, because passwords and URLs may hold one. */
	for (; *c->at != '\0' && !(*c->at == '#' && strchr(BLANKS, c->at[-1])); c->at++)
		g_string_append_c(value, *c->at);
	while (value->len > 0 && strchr(BLANKS, value->str[value->len - 1]))
		g_string_truncate(value, value->len - 1);
	return NULL;
}

static const char *
read_assignment(struct cursor *c, json_t *vars)
{
	if (g_ascii_strncasecmp(c->at, "export", 6) == 0 && strspn(c->at + 6, BLANKS) > 0) {
		c->at += 6;
		skip_blanks(c);
	}

	size_t len = strspn(c->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-");
	g_autofree char *name = g_strndup(c->at, len);
	g_autoptr(GString) value = g_string_new(NULL);

	c->at += len;
	skip_blanks(c);
	if (len == 0 || g_ascii_isdigit(*name) || *c->at != '=')
		return "expected NAME=VALUE, with a name of letters, digits and _";
	c->at++;

	const char *problem = read_value(c, value);

	if (!problem)
		set_str(vars, name, value->str);
	return problem;
}

bool
envfile_read(const char *path, json_t *vars, GError **err)
{
	struct stat st;

	if (stat(path, &st) != 0)
		return fail(err, ERR_INVALID, "cannot read %s: %s", path, g_strerror(errno));
	/* Reading a pipe could block for ever, and a device might never end. */
	if (!S_ISREG(st.st_mode) || st.st_size > FILE_MAX)
		return fail(err, ERR_INVALID, "%s must be a regular file of up to 1 MiB", path);

	g_auto(GStrv) lines = text_read_lines(path, err);

	for (struct cursor c = { lines }; lines && *c.line; c.line++) {
		ptrdiff_t number = c.line - lines + 1;

		c.at = *c.line;

		const char *problem = at_end(&c) ? NULL : read_assignment(&c, vars);

		if (problem)
			return fail(err, ERR_INVALID, "%s:%td: %s", path, number, problem);
	}
	return lines != NULL;
}
