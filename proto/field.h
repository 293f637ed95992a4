/*
 * A field is a key on the wire, an option on a command line and a line in the file.  Each is
 * declared once, as a row in a table that ends with an empty row.
 */
#pragma once

#include "lib/base/value.h"

#define NAME_MAX_BYTES 255
#define PATH_MAX_BYTES 4095

/* Less than NESTING_MAX, because the messages that carry a JSON value nest it up to five deep. */
#define JSON_DEPTH_MAX 27

enum field_type {
	FIELD_BOOL,
	FIELD_INT,	/* min to max */
	FIELD_SIZE,	/* bytes, min to max; typed as 512M */
	FIELD_REAL,	/* min to max */
	FIELD_DURATION, /* min to max milliseconds; a max of 0 is DURATION_MAX */
	FIELD_TIME,	/* RFC 3339 on the wire */
	FIELD_MOMENT,	/* the same, or a duration: that long ago */
	FIELD_CHOICE,
	FIELD_NAME,  /* 1 to 255 bytes of UTF-8 */
	FIELD_TEXT,  /* bytes but NUL, min to max of them; a max of 0 is no limit */
	FIELD_PATH,  /* absolute on the wire */
	FIELD_BYTES, /* any, up to max */
	FIELD_JSON,  /* any value, up to max bytes as JSON */
	FIELD_ENV,   /* a map on the wire; K=V or K, repeated, elsewhere */
	FIELD_RATE,  /* N/D, or "none" */
};

enum {
	FIELD_LIST = 1 << 0, /* an array on the wire; the option may be repeated */
	FIELD_REQUIRED = 1 << 1,
	FIELD_NO_OPTION = 1 << 2,      /* positional, or for programs only */
	FIELD_FIRST_OWN_FLAG = 1 << 3, /* a table may define its own flags from this bit up */
};

struct field {
	const char *key;
	enum field_type type;
	const char *arg; /* the value's name in help */
	const char *help;
	unsigned flags;
	int64_t min, max;
	const char *const *choices;
	const char *zero;	     /* a word, such as "none", that stands for 0 */
	const char *preset;	     /* the default, as it would be typed */
	const char *option;	     /* if not the key with - for _ and without _ms */
	const char *not_in_schedule; /* why a schedule cannot have this option of a job */
	char letter;
	bool verbatim; /* in the file, quotes and # are part of its value */
	bool commas;   /* a list's values may also be typed with commas between them */
};

/* Tables that are used together, ending with NULL. */
typedef const struct field *const *field_tables;
#define FIELD_TABLES(...) ((const struct field *const[]){ __VA_ARGS__, NULL })

/* Returns the name of the field's option, without the leading dashes. */
char *field_option(const struct field *f);

/* The bounds of a number, or of a string's length in bytes, with those of the type filled in. */
int64_t field_min(const struct field *f);
int64_t field_max(const struct field *f);

const struct field *field_by_key(field_tables tables, const char *key);

/* Finds an option in any case, with _ or -.  On failure, *nearest is a similar one or NULL. */
const struct field *field_by_option(field_tables tables, const char *option, char **nearest);

/*
 * Reads a value as people type it into map, adding to a list or an environment.  Relative paths
 * start at base, or the working directory if it is NULL.  The error says what is wrong with the
 * value; the caller prefixes where it stood.
 */
bool field_parse(
    const struct field *f, const char *text, const char *base, json_t *map, GError **err);

/* Checks one value, or one element of a list, against its field. */
bool field_check(const struct field *f, const json_t *value, GError **err);

/* Checks the keys, types and ranges of a map from the wire, and drops keys that are null. */
bool fields_check(field_tables tables, json_t *map, GError **err);

/* Gives each missing key its default. */
void fields_fill(const struct field *table, json_t *map);

/* Reads a rate such as 10/1s.  "none" gives a count of 0. */
bool rate_parse(const char *text, int64_t *count, int64_t *period_ms, GError **err);
