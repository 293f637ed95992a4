/* Checking values against their fields, whether they were typed or came over the wire. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/field.h"

static bool
check_bool(const struct field *f, const json_t *value, GError **err)
{
	return json_is_boolean(value) || fail(err, ERR_INVALID, "must be true or false");
}

static bool
in_range(const struct field *f, const json_t *value)
{
	int64_t n = json_integer_value(value);

	return json_is_integer(value) &&
	    ((n >= f->min && n <= field_max(f)) || (n == 0 && f->zero));
}

static bool
check_int(const struct field *f, const json_t *value, GError **err)
{
	if (in_range(f, value))
		return true;
	if (f->max == INT64_MAX)
		return fail(err, ERR_INVALID, "must be a whole number from %" PRId64, f->min);
	return fail(err, ERR_INVALID, "must be a whole number from %" PRId64 " to %" PRId64, f->min,
	    f->max);
}

static bool
check_size(const struct field *f, const json_t *value, GError **err)
{
	return in_range(f, value) ||
	    fail(err, ERR_INVALID, "must be a size of at least %" PRId64 " bytes, such as 512M",
		f->min);
}

static bool
check_real(const struct field *f, const json_t *value, GError **err)
{
	double d = json_number_value(value);

	return (json_is_number(value) && d >= (double)f->min && d <= (double)f->max) ||
	    fail(err, ERR_INVALID, "must be a number from %" PRId64 " to %" PRId64, f->min, f->max);
}

static bool
check_duration(const struct field *f, const json_t *value, GError **err)
{
	if (!json_is_integer(value))
		return fail(err, ERR_INVALID, "must be a whole number of milliseconds");
	return in_range(f, value) ||
	    fail(err, ERR_INVALID, "must be from %s to %s", duration_text(f->min).s,
		duration_text(field_max(f)).s);
}

static bool
check_bytes(const struct field *f, const json_t *value, GError **err)
{
	int64_t len = (int64_t)json_string_length(value);

	if (!json_is_string(value))
		return fail(err, ERR_INVALID, "must be a string");
	if (len < field_min(f))
		return fail(err, ERR_INVALID, "must not be empty");
	if (len > field_max(f))
		return fail(err, ERR_TOO_LARGE, "is %" PRId64 " bytes long; the most is %" PRId64,
		    len, field_max(f));
	return true;
}

static bool
check_text(const struct field *f, const json_t *value, GError **err)
{
	return check_bytes(f, value, err) &&
	    (strlen(json_string_value(value)) == json_string_length(value) ||
		fail(err, ERR_INVALID, "must not hold a NUL byte"));
}

static const struct field any_text = { .type = FIELD_TEXT };

static bool
check_name(const struct field *f, const json_t *value, GError **err)
{
	return check_text(f, value, err) &&
	    (g_utf8_validate(json_string_value(value), -1, NULL) ||
		fail(err, ERR_INVALID, "must be UTF-8"));
}

static bool
check_path(const struct field *f, const json_t *value, GError **err)
{
	return check_text(f, value, err) &&
	    (g_path_is_absolute(json_string_value(value)) ||
		fail(err, ERR_INVALID, "must be an absolute path"));
}

static bool
check_time(const struct field *f, const json_t *value, GError **err)
{
	const char *text = json_string_value(value);
	int64_t ms;

	return check_text(&any_text, value, err) &&
	    ((f->type == FIELD_MOMENT && duration_parse(text, &ms, NULL)) ||
		time_parse(text, &ms, err));
}

static bool
check_choice(const struct field *f, const json_t *value, GError **err)
{
	if (!check_text(&any_text, value, err))
		return false;
	if (text_index(f->choices, json_string_value(value)) >= 0)
		return true;

	g_autofree char *all = g_strjoinv(", ", (char **)f->choices);

	return fail(err, ERR_INVALID, "\"%.80s\" is not one of %s", json_string_value(value), all);
}

static bool
check_json(const struct field *f, const json_t *value, GError **err)
{
	struct weight w = value_weigh(value);

	if ((int64_t)w.bytes > f->max)
		return fail(err, ERR_TOO_LARGE,
		    "is over %" PRId64 " bytes as JSON; put large data in a file and pass its path",
		    f->max);
	return w.depth <= JSON_DEPTH_MAX ||
	    fail(err, ERR_TOO_LARGE, "is nested over %d deep; flatten it", JSON_DEPTH_MAX);
}

static bool
check_env(const struct field *f, const json_t *value, GError **err)
{
	const char *name;
	json_t *text;

	if (!json_is_object(value))
		return fail(err, ERR_INVALID, "must be a map of names to strings");
	json_object_foreach ((json_t *)value, name, text) {
		if (*name == '\0' || strchr(name, '=') || !g_utf8_validate(name, -1, NULL))
			return fail(
			    err, ERR_INVALID, "a variable needs a name, in UTF-8 and without =");
		if (!check_text(&any_text, text, err)) {
			g_prefix_error(err, "%s ", name);
			return false;
		}
	}
	return true;
}

static bool
check_rate(const struct field *f, const json_t *value, GError **err)
{
	int64_t count, period;

	return check_text(&any_text, value, err) &&
	    rate_parse(json_string_value(value), &count, &period, err);
}

bool
field_check(const struct field *f, const json_t *value, GError **err)
{
	static bool (*const checks[])(const struct field *, const json_t *, GError **) = {
		[FIELD_BOOL] = check_bool,
		[FIELD_INT] = check_int,
		[FIELD_SIZE] = check_size,
		[FIELD_REAL] = check_real,
		[FIELD_DURATION] = check_duration,
		[FIELD_TIME] = check_time,
		[FIELD_MOMENT] = check_time,
		[FIELD_CHOICE] = check_choice,
		[FIELD_NAME] = check_name,
		[FIELD_TEXT] = check_text,
		[FIELD_PATH] = check_path,
		[FIELD_BYTES] = check_bytes,
		[FIELD_JSON] = check_json,
		[FIELD_ENV] = check_env,
		[FIELD_RATE] = check_rate,
	};

	return checks[f->type](f, value, err);
}

/* Turns 3.0 into 3, since some languages cannot tell them apart.  Returns a new reference. */
static json_t *
normalize_number(const struct field *f, json_t *value)
{
	double d = json_real_value(value);

	if (json_is_real(value) && f->type != FIELD_REAL && f->type != FIELD_JSON &&
	    ABS(d) < 1e18 && d == (double)(json_int_t)d)
		return json_integer((json_int_t)d);
	return json_incref(value);
}

static bool
check_list(const struct field *f, json_t *list, GError **err)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		json_array_set_new(list, i, normalize_number(f, json_array_get(list, i)));
		if (!field_check(f, json_array_get(list, i), err))
			return false;
	}
	return true;
}

/* Checks one entry of a map.  A single value for a list becomes a list of one. */
static bool
check_entry(const struct field *f, json_t *map, void *entry, GError **err)
{
	json_t *value = json_object_iter_value(entry);
	bool is_list = f->flags & FIELD_LIST;

	if (is_list && !json_is_array(value))
		json_object_iter_set_new(map, entry, json_pack("[O]", value));
	else if (json_is_real(value))
		json_object_iter_set_new(map, entry, normalize_number(f, value));
	value = json_object_iter_value(entry);
	if (is_list ? check_list(f, value, err) : field_check(f, value, err))
		return true;
	g_prefix_error(err, "%s: ", f->key);
	return false;
}

static bool
fail_unknown_key(field_tables tables, const char *key, GError **err)
{
	g_autoptr(GPtrArray) keys = g_ptr_array_new();

	for (; *tables; tables++)
		for (const struct field *f = *tables; f->key; f++)
			g_ptr_array_add(keys, (char *)f->key);
	g_ptr_array_add(keys, NULL);

	const char *nearest = text_nearest(key, (const char *const *)keys->pdata);

	if (nearest)
		return fail(
		    err, ERR_INVALID, "unknown key \"%.80s\"; did you mean \"%s\"?", key, nearest);
	return fail(
	    err, ERR_INVALID, "unknown key \"%.80s\"; drover-protocol(7) lists the keys", key);
}

bool
fields_check(field_tables tables, json_t *map, GError **err)
{
	for (void *entry = json_object_iter(map), *next; entry; entry = next) {
		const char *key = json_object_iter_key(entry);
		const struct field *f = field_by_key(tables, key);

		next = json_object_iter_next(map, entry);
		if (!f)
			return fail_unknown_key(tables, key, err);
		if (json_is_null(json_object_iter_value(entry)))
			json_object_del(map, f->key);
		else if (!check_entry(f, map, entry, err))
			return false;
	}
	for (; *tables; tables++)
		for (const struct field *f = *tables; f->key; f++)
			if ((f->flags & FIELD_REQUIRED) && !json_object_get(map, f->key))
				return fail(
				    err, ERR_INVALID, "\"%s\" is missing: %s", f->key, f->help);
	return true;
}
