/* Reading the values of fields as people type them, on a command line or in the file. */
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/field.h"

/* Each parse_TYPE() returns a new value, or NULL and an error if the text is not of its type. */

static json_t *
parse_bool(const char *text, GError **err)
{
	static const char *const words[] = { "0", "1", "no", "yes", "false", "true", "off", "on",
		NULL };
	g_autofree char *word = g_ascii_strdown(text, -1);
	int i = text_index(words, word);

	if (i >= 0)
		return json_boolean(i % 2);
	fail(err, ERR_INVALID, "\"%s\" is neither yes nor no", text);
	return NULL;
}

static json_t *
parse_int(const char *text, GError **err)
{
	int64_t n;

	if (g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &n, NULL))
		return json_integer(n);
	fail(err, ERR_INVALID, "\"%s\" is not a whole number", text);
	return NULL;
}

static json_t *
parse_size(const char *text, GError **err)
{
	static const char *const suffixes[] = { "", "B", "B", "K", "KB", "KIB", "M", "MB", "MIB",
		"G", "GB", "GIB", "T", "TB", "TIB", NULL };
	char *end;
	double n = g_ascii_strtod(text, &end);
	g_autofree char *suffix = g_ascii_strup(end + strspn(end, " "), -1);
	int i = text_index(suffixes, suffix);

	if (i >= 0)
		n *= (double)(INT64_C(1) << (i / 3 * 10));
	if (i >= 0 && g_ascii_isdigit(*text) && n < 1e18)
		return json_integer((json_int_t)n);
	fail(err, ERR_INVALID, "\"%s\" is not a size; write it as 512M or 2G", text);
	return NULL;
}

static json_t *
parse_real(const char *text, GError **err)
{
	char *end;
	double d = g_ascii_strtod(text, &end);
	json_t *value = *text && !*end ? json_real(d) : NULL;

	if (!value)
		fail(err, ERR_INVALID, "\"%s\" is not a number", text);
	return value;
}

static json_t *
parse_duration(const char *text, GError **err)
{
	int64_t ms;

	return duration_parse(text, &ms, err) ? json_integer(ms) : NULL;
}

static json_t *
parse_time(const char *text, GError **err)
{
	int64_t ms;

	return time_parse(text, &ms, err) ? value_str(time_text(ms).s) : NULL;
}

static json_t *
parse_moment(const char *text, GError **err)
{
	int64_t ms;
	json_t *value = duration_parse(text, &ms, NULL) ? value_str(text) : parse_time(text, NULL);

	if (!value)
		fail(err, ERR_INVALID,
		    "\"%s\" is not a duration, a date or a time; write it as 2h, 2027-01-31 or "
		    "2027-01-31T08:30:00Z",
		    text);
	return value;
}

static json_t *
parse_choice(const char *text, GError **err)
{
	g_autofree char *word = g_ascii_strdown(text, -1);

	return value_str(word);
}

static json_t *
parse_json(const char *text, GError **err)
{
	g_autoptr(GError) why = NULL;
	int line, column;
	json_t *value = value_parse(text, &line, &column, &why);

	if (!value && line > 1)
		fail(err, why->code, "%s, in line %d at character %d", why->message, line, column);
	else if (!value)
		fail(err, why->code, "%s, at character %d", why->message, column);
	return value;
}

static json_t *
parse_variable(const char *text, GError **err)
{
	g_auto(GStrv) part = g_strsplit(*text ? text : "=", "=", 2);
	const char *value = part[1] ? part[1] : g_getenv(part[0]);

	if (!value) {
		fail(err, ERR_INVALID, "%s is not set here; export it, or write %s=VALUE", text,
		    text);
		return NULL;
	}

	json_t *env = json_object();

	set_str(env, part[0], value);
	return env;
}

static json_t *(*const parsers[FIELD_RATE + 1])(const char *, GError **) = {
	[FIELD_BOOL] = parse_bool,
	[FIELD_INT] = parse_int,
	[FIELD_SIZE] = parse_size,
	[FIELD_REAL] = parse_real,
	[FIELD_DURATION] = parse_duration,
	[FIELD_TIME] = parse_time,
	[FIELD_MOMENT] = parse_moment,
	[FIELD_CHOICE] = parse_choice,
	[FIELD_JSON] = parse_json,
	[FIELD_ENV] = parse_variable,
};

/* Makes a path absolute.  ".." is left for the kernel, which knows where symbolic links lead. */
static json_t *
parse_path(const char *text, const char *base)
{
	if (*text == '\0' || g_path_is_absolute(text))
		return value_str(text);

	g_autofree char *from = base ? g_strdup(base) : g_get_current_dir();
	g_autofree char *path = g_build_filename(from, strcmp(text, ".") == 0 ? NULL : text, NULL);

	return value_str(path);
}

/* Returns the checked value of one occurrence of an option, or NULL. */
static json_t *
parse_value(const struct field *f, const char *text, const char *base, GError **err)
{
	g_autoptr(json_t) value = NULL;

	if (f->zero && g_ascii_strcasecmp(text, f->zero) == 0)
		return json_integer(0);
	if (f->type == FIELD_PATH)
		value = parse_path(text, base);
	else
		value = parsers[f->type] ? parsers[f->type](text, err) : value_str(text);

	/* On the wire, 0 stands for a word such as "none".  A person must type the word. */
	struct field typed = *f;

	typed.zero = NULL;
	if (value && field_check(&typed, value, err))
		return g_steal_pointer(&value);
	if (f->zero && err && *err) {
		g_autoptr(GError) why = g_steal_pointer(err);

		fail(err, why->code, "%s, or \"%s\"", why->message, f->zero);
	}
	return NULL;
}

static bool
parse_into(const struct field *f, const char *text, const char *base, json_t *map, GError **err)
{
	g_autoptr(json_t) value = parse_value(f, text, base, err);
	json_t *earlier = json_object_get(map, f->key);

	if (!value)
		return false;
	if (f->type == FIELD_ENV && earlier)
		json_object_update(earlier, value);
	else if ((f->flags & FIELD_LIST) && earlier)
		json_array_append(earlier, value);
	else if (f->flags & FIELD_LIST)
		json_object_set_new(map, f->key, json_pack("[O]", value));
	else
		json_object_set(map, f->key, value);
	return true;
}

bool
field_parse(const struct field *f, const char *text, const char *base, json_t *map, GError **err)
{
	if (!f->commas || !strchr(text, ','))
		return parse_into(f, text, base, map, err);

	g_auto(GStrv) items = g_strsplit(text, ",", 0);

	for (char **item = items; *item; item++)
		if (!parse_into(f, g_strstrip(*item), base, map, err))
			return false;
	return true;
}

void
fields_fill(const struct field *table, json_t *map)
{
	for (const struct field *f = table; f->key; f++)
		if (f->preset && !json_object_get(map, f->key))
			field_parse(f, f->preset, NULL, map, NULL);
}
