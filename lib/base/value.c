#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/value.h"

json_t *
value_bytes(const void *data, size_t len)
{
	return json_stringn_nocheck(len > 0 ? data : "", len);
}

json_t *
value_str(const char *s)
{
	return s ? json_string_nocheck(s) : json_null();
}

json_t *
value_printf(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *s = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	return value_str(s);
}

const char *
get_str(const json_t *map, const char *key)
{
	return json_string_value(json_object_get(map, key));
}

int64_t
get_int(const json_t *map, const char *key, int64_t fallback)
{
	const json_t *value = json_object_get(map, key);

	return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool
get_bool(const json_t *map, const char *key)
{
	return json_is_true(json_object_get(map, key));
}

bool
str_is(const json_t *map, const char *key, const char *want)
{
	const char *s = get_str(map, key);

	return s && want && strcmp(s, want) == 0;
}

bool
list_has(const json_t *list, const char *want)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (g_strcmp0(json_string_value(json_array_get(list, i)), want) == 0)
			return true;
	return false;
}

void
set_str(json_t *map, const char *key, const char *s)
{
	json_object_set_new_nocheck(map, key, value_str(s));
}

void
set_int(json_t *map, const char *key, int64_t n)
{
	json_object_set_new_nocheck(map, key, json_integer(n));
}

void
set_bool(json_t *map, const char *key, bool b)
{
	json_object_set_new_nocheck(map, key, json_boolean(b));
}

void
set_time(json_t *map, const char *key, int64_t wall_ms)
{
	set_str(map, key, wall_ms != 0 ? time_text(wall_ms).s : NULL);
}

static bool
is_plain(char c)
{
	return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

/* Appends the character at s, which is not plain, and returns its length. */
static size_t
dump_character(GString *out, const char *s, size_t len)
{
	static const char raw[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
	const char *special = *s ? strchr(raw, *s) : NULL;
	gunichar c = *s ? g_utf8_get_char_validated(s, (gssize)len) : 0;

	if (c > 0x10ffff) {
		g_string_append_unichar(out, 0xfffd);
		return 1;
	}
	if (special)
		text_append(out, (char[]){ '\\', escaped[special - raw] }, 2);
	else if (c < 0xa0) /* DEL and C1 too, since JSON is read on terminals */
		g_string_append_printf(out, "\\u%04x", c);
	else
		g_string_append_unichar(out, c);
	return g_utf8_skip[(guchar)*s];
}

void
value_dump_string(GString *out, const char *s, size_t len)
{
	g_string_append_c(out, '"');
	for (size_t at = 0; at < len;) {
		size_t start = at;

		while (at < len && is_plain(s[at]))
			at++;
		text_append(out, s + start, at - start);
		if (at < len)
			at += dump_character(out, s + at, len - at);
	}
	g_string_append_c(out, '"');
}

/* Uses a short form if it reads back as the same number, so that 0.2 stays 0.2. */
static void
dump_real(GString *out, double d)
{
	char buf[G_ASCII_DTOSTR_BUF_SIZE];

	g_ascii_formatd(buf, sizeof buf, "%.15g", d);
	if (g_ascii_strtod(buf, NULL) != d)
		g_ascii_dtostr(buf, sizeof buf, d);
	g_string_append(out, buf);
	if (!strpbrk(buf, ".e"))
		g_string_append(out, ".0");
}

static void
dump_map(GString *out, json_t *map)
{
	const char *comma = "";

	g_string_append_c(out, '{');
	for (void *i = json_object_iter(map); i; i = json_object_iter_next(map, i), comma = ",") {
		g_string_append(out, comma);
		value_dump_string(out, json_object_iter_key(i), json_object_iter_key_len(i));
		g_string_append_c(out, ':');
		value_dump(out, json_object_iter_value(i));
	}
	g_string_append_c(out, '}');
}

static void
dump_list(GString *out, const json_t *list)
{
	g_string_append_c(out, '[');
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (i > 0)
			g_string_append_c(out, ',');
		value_dump(out, json_array_get(list, i));
	}
	g_string_append_c(out, ']');
}

void
value_dump(GString *out, const json_t *value)
{
	switch (value ? json_typeof(value) : JSON_NULL) {
	case JSON_OBJECT:
		dump_map(out, (json_t *)value);
		break;
	case JSON_ARRAY:
		dump_list(out, value);
		break;
	case JSON_STRING:
		value_dump_string(out, json_string_value(value), json_string_length(value));
		break;
	case JSON_INTEGER:
		text_append_int(out, json_integer_value(value));
		break;
	case JSON_REAL:
		dump_real(out, json_real_value(value));
		break;
	case JSON_TRUE:
	case JSON_FALSE:
		g_string_append(out, json_is_true(value) ? "true" : "false");
		break;
	case JSON_NULL:
		g_string_append(out, "null");
		break;
	}
}

static size_t
scalar_bytes(const json_t *value)
{
	size_t digits = 1;

	if (json_is_string(value))
		return json_string_length(value) + 2;
	if (!json_is_integer(value))
		return 4;
	for (int64_t n = json_integer_value(value) / 10; n != 0; n /= 10)
		digits++;
	return digits;
}

static void
add_weight(json_t *value, int depth, struct weight *w)
{
	w->values++;
	if (!json_is_object(value) && !json_is_array(value)) {
		w->bytes += scalar_bytes(value);
		return;
	}
	w->containers++;
	w->depth = MAX(w->depth, depth + 1);
	w->bytes += 1 + MAX(json_object_size(value) + json_array_size(value), 1);
	for (void *i = json_object_iter(value); i; i = json_object_iter_next(value, i)) {
		w->values++;
		w->bytes += json_object_iter_key_len(i) + 3;
		add_weight(json_object_iter_value(i), depth + 1, w);
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		add_weight(json_array_get(value, i), depth + 1, w);
}

struct weight
value_weigh(const json_t *value)
{
	struct weight w = { 0 };

	add_weight((json_t *)value, 0, &w);
	return w;
}

static int
compare_int64(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return (x > y) - (x < y);
}

GArray *
value_ids(const json_t *list)
{
	GArray *ids = g_array_new(false, false, sizeof(int64_t));
	guint kept = 0;

	for (size_t i = 0; i < json_array_size(list); i++)
		g_array_append_vals(
		    ids, &(int64_t){ json_integer_value(json_array_get(list, i)) }, 1);
	g_array_sort(ids, compare_int64);
	for (guint i = 0; i < ids->len; i++)
		if (kept == 0 ||
		    g_array_index(ids, int64_t, i) != g_array_index(ids, int64_t, kept - 1))
			g_array_index(ids, int64_t, kept++) = g_array_index(ids, int64_t, i);
	return g_array_set_size(ids, kept);
}

json_t *
value_parse(const char *text, int *line, int *column, GError **err)
{
	json_error_t why;
	json_t *value =
	    json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &why);

	if (value)
		return value;

	const char *quotation = strstr(why.text, " near '");

	*line = why.line;
	*column = why.column;
	if (json_error_code(&why) == json_error_numeric_overflow)
		fail(err, ERR_INVALID, "a number is too large (" NUMBER_LIMITS "; quote it)");
	else
		fail(err, ERR_INVALID, "not JSON: %.*s",
		    (int)(quotation ? (size_t)(quotation - why.text) : strlen(why.text)), why.text);
	return NULL;
}

/* The digits from the first that is not 0 to the last. */
static size_t
significant_digits(const char *number, size_t len)
{
	size_t count = 0, significant = 0;

	for (size_t i = 0; i < len; i++) {
		count += number[i] != '.' && (count > 0 || number[i] != '0');
		if (number[i] != '.' && number[i] != '0')
			significant = count;
	}
	return significant;
}

bool
value_text_is_rounded(const char *text)
{
	bool in_string = false;

	for (const char *s = text; *s; s++) {
		size_t len = in_string ? 0 : strspn(s, G_CSET_DIGITS ".");
		bool is_integer = !memchr(s, '.', len) && g_ascii_tolower(s[len]) != 'e';

		if (!is_integer && significant_digits(s, len) > DBL_DECIMAL_DIG)
			return true;
		if (len > 0)
			s += len - 1;
		else if (*s == '"')
			in_string = !in_string;
		else if (*s == '\\' && s[1])
			s++;
	}
	return false;
}
