/*
 * Messages are Jansson values inside the programs.  A string may hold any bytes: arguments, paths
 * and output need not be UTF-8.  Make such strings with value_bytes(); json_string() and
 * json_pack()'s "s" refuse them.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

json_t *value_bytes(const void *data, size_t len);
json_t *value_str(const char *s); /* null for NULL */
json_t *value_printf(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

/* A missing key, a missing map or another type gives NULL, the fallback or false. */
const char *get_str(const json_t *map, const char *key);
int64_t get_int(const json_t *map, const char *key, int64_t fallback);
bool get_bool(const json_t *map, const char *key);
bool str_is(const json_t *map, const char *key, const char *want);
bool list_has(const json_t *list, const char *want);

void set_str(json_t *map, const char *key, const char *s); /* null for NULL */
void set_int(json_t *map, const char *key, int64_t n);
void set_bool(json_t *map, const char *key, bool b);
void set_time(json_t *map, const char *key, int64_t wall_ms); /* null for 0 */

/* Appends compact JSON.  Bytes that are not UTF-8 become U+FFFD, so it is always valid. */
void value_dump(GString *out, const json_t *value);
void value_dump_string(GString *out, const char *s, size_t len);

/* The size of a value, in each of the measures that the receiver of a message may limit. */
struct weight {
	size_t bytes; /* as compact JSON, not counting escapes */
	size_t values, containers;
	int depth;
};

struct weight value_weigh(const json_t *value);

/* Converts a list of integers to an array of int64_t, sorted and without duplicates. */
GArray *value_ids(const json_t *list);

/* Reads JSON as people write it.  The error has no part of the text, which may be a secret. */
json_t *value_parse(const char *text, int *line, int *column, GError **err);

/* Whether a number in this JSON text has more digits than a value keeps. */
bool value_text_is_rounded(const char *text);

#define NUMBER_LIMITS "integers go from -2^63 to 2^63 - 1, and other numbers are 64-bit floats"
#define ROUNDED_NUMBER \
	"a number is rounded to a 64-bit float, of 15 to 17 digits; quote it to keep all"
