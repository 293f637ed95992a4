#include "ctl/import/supervisor_section.h"

#include "ctl/import/supervisor_text.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

static char *G_GNUC_PRINTF(3, 0)
    message(const struct import_section *s, const char *key, const char *fmt, va_list ap)
{
	const struct pyini_entry *e = key ? pyini_get(s->ini, key) : NULL;
	g_autofree char *text = g_strdup_vprintf(fmt, ap);

	return e ? g_strdup_printf("%s: %s: %s", e->place, key, text) :
		   g_strdup_printf("%s: [%s]: %s", s->ini->place, s->ini->title, text);
}

void
import_warn(const struct import_section *s, const char *key, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *text = message(s, key, fmt, ap);
	va_end(ap);

	g_autofree char *shown = text_escape(text);

	set_bool(s->import->warnings, shown, true);
}

void
import_fail(const struct import_section *s, const char *key, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *text = message(s, key, fmt, ap);
	va_end(ap);

	if (!s->import->error)
		fail(&s->import->error, ERR_INVALID, "%s", text);
}

const char *
import_expand(const struct import_section *s, const char *key, const char *text)
{
	const struct pyini_entry *e = pyini_get(s->ini, key);
	g_autoptr(json_t) inherited = json_object();
	g_autoptr(GError) err = NULL;
	const char *name;
	json_t *value;

	if (!e || !text)
		return NULL;
	set_str(s->names, "here", e->directory);

	g_autofree char *expanded =
	    supervisor_expand(text, &(struct expansions){ s->names, inherited, s->many }, &err);

	if (!expanded) {
		import_fail(s, key, "%s", err->message);
		return NULL;
	}
	json_object_foreach (inherited, name, value)
		import_warn(
		    s, key, "the present value of $%s is written in, and will not follow it", name);
	return g_string_chunk_insert(s->import->strings, expanded);
}

const char *
import_text(const struct import_section *s, const char *key, const char *preset)
{
	const struct pyini_entry *e = pyini_get(s->ini, key);
	const char *text = e ? import_expand(s, key, e->value->str) : NULL;

	return text ? text : preset;
}

bool
import_bool(const struct import_section *s, const char *key, bool preset)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1",
		NULL };
	g_autofree char *word = g_ascii_strdown(import_text(s, key, words[preset]), -1);
	int at = text_index(words, word);

	if (at < 0)
		import_fail(s, key, "\"%s\" is not true or false", word);
	return at % 2 == 1;
}

static bool
read_number(const char *text, size_t length, int64_t limit, int64_t *n)
{
	g_autofree char *digits = g_strstrip(g_strndup(text, length));

	return g_ascii_string_to_signed(digits, 10, -limit, limit, n, NULL);
}

int64_t
import_int(const struct import_section *s, const char *key, int64_t preset)
{
	const char *text = import_text(s, key, NULL);

	if (text && !read_number(text, strlen(text), INT64_MAX >> 10, &preset))
		import_fail(s, key, "\"%s\" is not a whole number", text);
	return preset;
}

int64_t
import_size(const struct import_section *s, const char *key, int64_t preset)
{
	static const char *const units[] = { "", "kb", "mb", "gb", NULL };
	const char *text = import_text(s, key, NULL);

	if (!text)
		return preset;

	size_t length = strspn(text, G_CSET_DIGITS " \n");
	g_autofree char *unit = g_ascii_strdown(text + length, -1);
	int shift = 10 * text_index(units, unit);
	int64_t n;

	if (shift >= 0 && read_number(text, length, INT64_MAX >> (shift + 4), &n))
		return n << shift;
	import_fail(s, key, "\"%s\" is not a size; write it as 50MB", text);
	return preset;
}

void
import_environment(const struct import_section *s, const char *text, json_t *vars)
{
	g_autoptr(GError) err = NULL;
	const char *name;
	json_t *value;

	if (text && !supervisor_read_environment(text, vars, &err))
		import_fail(s, "environment", "%s", err->message);
	json_object_foreach (vars, name, value) {
		g_autofree char *expansion = g_strconcat("ENV_", name, NULL);

		json_object_set(s->names, expansion, value);
	}
}

void
import_warn_of_unused(const struct import_section *s)
{
	for (guint i = 0; s->ini && i < s->ini->entries->len; i++) {
		const struct pyini_entry *e = s->ini->entries->pdata[i];

		if (!e->used)
			import_warn(s, e->key, "not carried over; Drover has no such setting");
	}
}
