#include "ctl/import/python_ini.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

#define NO_BREAK_SPACE "\u00a0"

struct reading {
	pyini_t *ini;
	const char *directory, *place;
	struct pyini_section *section;
	struct pyini_entry *entry; /* the one that an indented line continues */
	size_t indent;		   /* that entry's */
	int blank_lines;	   /* since its last line */
};

static void
entry_free(void *arg)
{
	struct pyini_entry *e = arg;

	g_free(e->key);
	g_string_free(e->value, true);
	g_free(e->place);
	g_free(e->directory);
	g_free(e);
}

static struct pyini_section *
section_new(pyini_t *ini, const char *title, const char *place)
{
	struct pyini_section *s = g_new(struct pyini_section, 1);

	*s = (struct pyini_section){ g_strdup(title), g_strdup(place),
		g_ptr_array_new_with_free_func(entry_free),
		g_hash_table_new(g_str_hash, g_str_equal), ini->defaults };
	g_hash_table_insert(ini->by_title, s->title, s);
	return s;
}

static void
section_free(void *arg)
{
	struct pyini_section *s = arg;

	g_free(s->title);
	g_free(s->place);
	g_hash_table_unref(s->by_key);
	g_ptr_array_unref(s->entries);
	g_free(s);
}

pyini_t *
pyini_new(void)
{
	pyini_t *ini = g_new0(pyini_t, 1);

	ini->sections = g_ptr_array_new();
	ini->by_title = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, section_free);
	ini->defaults = section_new(ini, "DEFAULT", NULL);
	return ini;
}

void
pyini_free(pyini_t *ini)
{
	g_ptr_array_unref(ini->sections);
	g_hash_table_unref(ini->by_title);
	g_free(ini);
}

struct pyini_section *
pyini_section(const pyini_t *ini, const char *title)
{
	return g_hash_table_lookup(ini->by_title, title);
}

const struct pyini_entry *
pyini_get(const struct pyini_section *section, const char *key)
{
	struct pyini_entry *e = section ? g_hash_table_lookup(section->by_key, key) : NULL;

	if (!e)
		return section ? pyini_get(section->defaults, key) : NULL;
	e->used = true;
	return e;
}

/* For Python, the no-break spaces in text that was copied from a web page are blanks too. */
static const char *
skip_blanks(const char *s)
{
	while (g_ascii_isspace(*s) || g_str_has_prefix(s, NO_BREAK_SPACE))
		s = g_utf8_next_char(s);
	return s;
}

static char *
stripped(const char *text, size_t length)
{
	g_autofree char *part = g_strndup(text, length);
	char *s = g_strdup(skip_blanks(part));

	while (g_str_has_suffix(g_strchomp(s), NO_BREAK_SPACE))
		s[strlen(s) - strlen(NO_BREAK_SPACE)] = '\0';
	return s;
}

static bool
read_title(struct reading *r, const char *text, GError **err)
{
	const char *end = strrchr(text, ']');

	if (!end || end == text + 1)
		return fail(err, ERR_INVALID, "write a section's line as [program:NAME]");

	g_autofree char *title = g_strndup(text + 1, end - text - 1);

	r->entry = NULL;
	r->section = pyini_section(r->ini, title);
	if (!r->section) {
		r->section = section_new(r->ini, title, r->place);
		g_ptr_array_add(r->ini->sections, r->section);
	}
	return true;
}

static bool
read_entry(struct reading *r, const char *text, GError **err)
{
	size_t length = strcspn(text, "=:");

	if (!r->section)
		return fail(err, ERR_INVALID, "expected a section, such as [program:NAME]");
	if (length == 0 || !text[length])
		return fail(err, ERR_INVALID,
		    "expected \"key = value\"; a line that continues a value must be indented");

	g_autofree char *written = stripped(text, length);
	g_autofree char *key = g_ascii_strdown(written, -1);
	struct pyini_entry *e = g_hash_table_lookup(r->section->by_key, key);

	if (!e) {
		e = g_new0(struct pyini_entry, 1);
		e->key = g_steal_pointer(&key);
		e->value = g_string_new(NULL);
		g_ptr_array_add(r->section->entries, e);
		g_hash_table_insert(r->section->by_key, e->key, e);
	}
	g_string_assign(e->value, skip_blanks(text + length + 1));
	g_free(e->place);
	g_free(e->directory);
	e->place = g_strdup(r->place);
	e->directory = g_strdup(r->directory);
	r->entry = e;
	return true;
}

/* A comment starts with a ; or # that is first or follows a blank, even between quotes. */
static size_t
length_before_comment(const char *line)
{
	size_t n = 0;

	while (line[n] && !(strchr(";#", line[n]) && (n == 0 || g_ascii_isspace(line[n - 1]))))
		n++;
	return n;
}

static bool
read_line(struct reading *r, const char *line, GError **err)
{
	size_t length = length_before_comment(line), indent = skip_blanks(line) - line;
	g_autofree char *text = stripped(line, length);
	int newlines = r->blank_lines + 1;

	if (!*text) {
		r->blank_lines += !line[length];
		return true;
	}
	r->blank_lines = 0;
	if (r->entry && indent > r->indent) {
		while (newlines-- > 0)
			g_string_append_c(r->entry->value, '\n');
		g_string_append(r->entry->value, text);
		return true;
	}
	r->indent = indent;
	return *text == '[' ? read_title(r, text, err) : read_entry(r, text, err);
}

bool
pyini_read(pyini_t *ini, const char *name, const char *directory, char *const *lines, GError **err)
{
	struct reading r = { ini, directory };

	for (int i = 0; lines[i]; i++) {
		g_autofree char *place = g_strdup_printf("%s:%d", name, i + 1);

		r.place = place;
		if (!read_line(&r, lines[i], err)) {
			g_prefix_error(err, "%s: ", place);
			return false;
		}
	}
	return true;
}
