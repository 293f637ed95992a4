#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "supervisord/store/statement.h"

static const struct sql_source *
find_source(const char *backend_name, const char *name)
{
	for (const struct sql_source *s = sql_sources; s->name; s++)
		if (strcmp(s->name, name) == 0 &&
		    (!s->store || strcmp(s->store, backend_name) == 0))
			return s;
	g_error("no statement is named %s", name);
}

/* Appends text to out, with each {{name}} replaced by the text of that statement. */
static void
expand(const char *backend_name, const char *text, GString *out)
{
	for (const char *open; (open = strstr(text, "{{"));) {
		size_t len = strcspn(open + 2, "}");
		g_autofree char *name = g_strndup(open + 2, len);

		g_string_append_len(out, text, open - text);
		expand(backend_name, find_source(backend_name, name)->text, out);
		text = open + len + 4;
	}
	g_string_append(out, text);
}

struct statement *
statement_new(const char *backend_name, const char *name)
{
	const struct sql_source *source = find_source(backend_name, name);
	struct statement *s = g_new(struct statement, 1);
	GString *sql = g_string_new(NULL);

	expand(backend_name, source->text, sql);
	*s = (struct statement){ source->name, g_string_free(sql, false) };
	return s;
}

void
statement_free(void *statement)
{
	struct statement *s = statement;

	g_free(s->sql);
	g_free(s);
}
