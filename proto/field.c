/* Finding fields, and reading their values as people type them. */
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/field.h"

char *
field_option(const struct field *f)
{
	if (f->option)
		return g_strdup(f->option);

	size_t len = strlen(f->key) - (g_str_has_suffix(f->key, "_ms") ? 3 : 0);

	return g_strdelimit(g_strndup(f->key, len), "_", '-');
}

const struct field *
field_by_key(field_tables tables, const char *key)
{
	for (; *tables; tables++)
		for (const struct field *f = *tables; f->key; f++)
			if (*f->key == *key && strcmp(f->key, key) == 0)
				return f;
	return NULL;
}

const struct field *
field_by_option(field_tables tables, const char *option, char **nearest)
{
	g_autofree char *want = g_strdelimit(g_ascii_strdown(option, -1), "_", '-');
	g_autoptr(GPtrArray) seen = g_ptr_array_new_with_free_func(g_free);

	for (; *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			if (f->flags & FIELD_NO_OPTION)
				continue;
			g_ptr_array_add(seen, field_option(f));
			if (strcmp(seen->pdata[seen->len - 1], want) == 0)
				return f;
		}
	}
	g_ptr_array_add(seen, NULL);
	if (nearest)
		*nearest = g_strdup(text_nearest(want, (const char *const *)seen->pdata));
	return NULL;
}

bool
rate_parse(const char *text, int64_t *count, int64_t *period_ms, GError **err)
{
	g_auto(GStrv) part = g_strsplit(text, "/", 2);
	/* 10/s is 10/1s. */
	g_autofree char *period = part[0] && part[1] ?
	    g_strconcat(g_ascii_isalpha(*part[1]) ? "1" : "", part[1], NULL) :
	    NULL;

	*count = *period_ms = 0;
	if (g_ascii_strcasecmp(text, "none") == 0)
		return true;
	if (period && g_ascii_string_to_signed(part[0], 10, 1, INT32_MAX, count, NULL) &&
	    duration_parse(period, period_ms, NULL) && *period_ms > 0)
		return true;
	return fail(
	    err, ERR_INVALID, "\"%s\" is not a rate; write it as 10/1s, 100/1h or none", text);
}

/* Each of these gives NULL if the text is not of its type; the error is then optional. */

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
	json_error_t why;
	json_t *value =
	    json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &why);

	if (!value)
		fail(err, ERR_INVALID, "not JSON: %s, at character %d", why.text, why.position);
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

/* ".." is left for the kernel, which knows where symbolic links lead. */
static json_t *
parse_path(const char *text, const char *base)
{
	if (*text == '\0' || g_path_is_absolute(text))
		return value_str(text);

	g_autofree char *from = base ? g_strdup(base) : g_get_current_dir();
	g_autofree char *path = g_build_filename(from, strcmp(text, ".") == 0 ? NULL : text, NULL);

	return value_str(path);
}

static json_t *
parse(const struct field *f, const char *text, const char *base, GError **err)
{
	g_autoptr(json_t) value = NULL;

	if (f->zero && g_ascii_strcasecmp(text, f->zero) == 0)
		return json_integer(0);
	if (f->type == FIELD_PATH)
		value = parse_path(text, base);
	else
		value = parsers[f->type] ? parsers[f->type](text, err) : value_str(text);

	/* On the wire 0 stands for the word; a person has to say it. */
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

bool
field_parse(const struct field *f, const char *text, const char *base, json_t *map, GError **err)
{
	g_autoptr(json_t) value = parse(f, text, base, err);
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

void
fields_fill(const struct field *table, json_t *map)
{
	for (const struct field *f = table; f->key; f++)
		if (f->preset && !json_object_get(map, f->key))
			field_parse(f, f->preset, NULL, map, NULL);
}
