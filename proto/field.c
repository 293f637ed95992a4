/* Finding a field in its tables, and what its row implies. */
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

int64_t
field_min(const struct field *f)
{
	return f->type == FIELD_NAME || f->type == FIELD_PATH ? 1 : f->min;
}

int64_t
field_max(const struct field *f)
{
	if (f->type == FIELD_NAME)
		return NAME_MAX_BYTES;
	if (f->type == FIELD_PATH)
		return PATH_MAX_BYTES;
	if (f->max || f->type == FIELD_INT || f->type == FIELD_REAL || f->type == FIELD_JSON)
		return f->max;
	return f->type == FIELD_DURATION ? DURATION_MAX : INT64_MAX;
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
