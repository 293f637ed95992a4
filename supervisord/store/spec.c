#include <string.h>

#include "supervisord/store/spec.h"

static bool
is_plain_string(const json_t *value)
{
	return g_utf8_validate_len(json_string_value(value), json_string_length(value), NULL);
}

bool
value_is_text(const json_t *value)
{
	const char *key;
	json_t *child;

	if (json_is_string(value) && !is_plain_string(value)) {
		/* GLib rejects a NUL, which JSON can hold, so ask Jansson. */
		g_autoptr(json_t) checked =
		    json_stringn(json_string_value(value), json_string_length(value));

		return checked != NULL;
	}
	json_object_foreach ((json_t *)value, key, child)
		if (!value_is_text(child))
			return false;
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!value_is_text(json_array_get(value, i)))
			return false;
	return true;
}

/*
 * Replaces each part of value for which fn returns a replacement.  A job's params are left alone.
 */
static void
replace_values(json_t *value, json_t *(*fn)(const json_t *), bool top)
{
	for (void *i = json_object_iter(value); i; i = json_object_iter_next(value, i)) {
		if (top && strcmp(json_object_iter_key(i), "params") == 0)
			continue;

		/* env itself is never replaced, even if it has a variable named base64. */
		json_t *replacement = top && strcmp(json_object_iter_key(i), "env") == 0 ?
		    NULL :
		    fn(json_object_iter_value(i));

		if (replacement)
			json_object_iter_set_new(value, i, replacement);
		else
			replace_values(json_object_iter_value(i), fn, false);
	}
	for (size_t i = 0; i < json_array_size(value); i++) {
		json_t *replacement = fn(json_array_get(value, i));

		if (replacement)
			json_array_set_new(value, i, replacement);
	}
}

static json_t *
to_base64(const json_t *value)
{
	if (!json_is_string(value) || value_is_text(value))
		return NULL;

	g_autofree char *text =
	    g_base64_encode((const guchar *)json_string_value(value), json_string_length(value));

	return json_pack("{ss}", "base64", text);
}

static json_t *
from_base64(const json_t *value)
{
	const char *text = get_str(value, "base64");
	gsize len;

	if (!text)
		return NULL;

	g_autofree guchar *bytes = g_base64_decode(text, &len);

	return value_bytes(bytes, len);
}

char *
spec_encode(const json_t *spec)
{
	g_autoptr(json_t) copy = value_is_text(spec) ? NULL : json_deep_copy(spec);
	GString *out = g_string_sized_new(100);

	replace_values(copy, to_base64, true);
	value_dump(out, copy ? copy : spec);
	return g_string_free(out, false);
}

json_t *
spec_decode(const char *text)
{
	g_autoptr(json_t) spec = json_loads(text, JSON_ALLOW_NUL, NULL);

	if (!json_is_object(spec))
		return NULL;
	if (strstr(text, "\"base64\""))
		replace_values(spec, from_base64, true);
	return g_steal_pointer(&spec);
}
