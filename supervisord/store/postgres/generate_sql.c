/*
 * Prints, as named SQL fragments, what PostgreSQL's routines share with the C code: the table of a
 * job's options, lists of the options that have a flag, and constants.  It is a program of its
 * own, which runs at build time.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/mail.h"
#include "proto/job.h"
#include "supervisord/store/db.h"
#include "supervisord/store/followup.h"
#include "supervisord/store/lane.h"
#include "supervisord/store/new_job.h"
#include "supervisord/store/step_kind.h"

#define PRINT_NUMBER(name) printf("-- name: %s\n%" PRId64 "\n", #name, (int64_t)(name))
#define PRINT_TEXT(name) printf("-- name: %s\n$text$%s$text$\n", #name, name)
#define PRINT_KEYS(flag) print_keys(#flag, keys_with(flag))

/* How check_option() treats each type of field.  A string must match the pattern, if any. */
static const struct {
	const char *type, *pattern, *form;
} sql_types[] = {
	[FIELD_BOOL] = { "boolean" },
	[FIELD_INT] = { "integer" },
	[FIELD_SIZE] = { "integer" },
	[FIELD_REAL] = { "number" },
	[FIELD_DURATION] = { "integer" },
	[FIELD_TIME] = { "string", "(?i)^[0-9]{4}-[0-9-]{5}[T ][0-9:.]{1,40}(Z|[-+][0-9:]{1,8})$",
	    "a time with its zone, such as 2027-01-31T08:30:00Z" },
	[FIELD_CHOICE] = { "string" },
	[FIELD_NAME] = { "string" },
	[FIELD_TEXT] = { "string" },
	[FIELD_PATH] = { "string", "^/", "an absolute path" },
	[FIELD_BYTES] = { "string" },
	[FIELD_JSON] = { "any" },
	[FIELD_ENV] = { "object" },
};

/* Returns a field's row as job_option() gives it.  Keys that do not apply are left out. */
static json_t *
describe_field(const struct field *f, const json_t *defaults)
{
	if (f->type >= G_N_ELEMENTS(sql_types) || !sql_types[f->type].type) {
		fprintf(stderr, "%s: SQL cannot check this type; add it to sql_types\n", f->key);
		exit(EXIT_FAILURE);
	}

	json_t *choices = f->choices ? json_array() : NULL;

	for (const char *const *choice = f->choices; choice && *choice; choice++)
		json_array_append_new(choices, json_string(*choice));
	return json_pack("{ss sI sI ss* ss* ss* so* so* sO*}", "type", sql_types[f->type].type,
	    "min", (json_int_t)field_min(f), "max", (json_int_t)field_max(f), "zero", f->zero,
	    "pattern", sql_types[f->type].pattern, "form", sql_types[f->type].form, "choices",
	    choices, "list", f->flags & FIELD_LIST ? json_true() : NULL, "default",
	    json_object_get(defaults, f->key));
}

static void
print_fields(void)
{
	g_autoptr(json_t) defaults = json_object();
	g_autoptr(json_t) fields = json_object();

	fields_fill(job_fields, defaults);
	for (const struct field *f = job_fields; f->key; f++)
		json_object_set_new(fields, f->key, describe_field(f, defaults));
	printf("-- name: JOB_FIELDS\n$json$");
	json_dumpf(fields, stdout, JSON_INDENT(1));
	printf("$json$\n");
}

static void
append_key(GString *keys, const struct field *f)
{
	g_string_append_printf(keys, "%s%s", keys->len > 0 ? ", " : "", f->key);
}

/* Returns the keys of the options that have all these flags, with commas between them. */
static char *
keys_with(unsigned flags)
{
	GString *keys = g_string_new(NULL);

	for (const struct field *f = job_fields; f->key; f++)
		if ((f->flags & flags) == flags)
			append_key(keys, f);
	return g_string_free(keys, FALSE);
}

static char *
keys_that_need_shell(void)
{
	GString *keys = g_string_new(NULL);

	for (const struct field *f = job_fields; f->key; f++)
		if (job_field_needs_shell(f))
			append_key(keys, f);
	return g_string_free(keys, FALSE);
}

/* Prints the keys as an array, and frees them. */
static void
print_keys(const char *name, char *keys)
{
	printf("-- name: %s\n'{%s}'::text[]\n", name, keys);
	g_free(keys);
}

static void
print_groups(void)
{
	const char *separator = "";

	printf("-- name: EXCLUSIVE_GROUPS\nARRAY[");
	for (unsigned flag = 1; flag != 0; flag <<= 1) {
		if (flag & JOB_FIELD_GROUPS) {
			g_autofree char *keys = keys_with(flag);

			printf("%s'%s'", separator, keys);
			separator = ", ";
		}
	}
	printf("]\n");
}

/* Prints characters as octal escapes, which have no special meaning in a pattern's brackets. */
static void
print_characters(const char *name, const char *characters)
{
	printf("-- name: %s\n$re$", name);
	for (const char *c = characters; *c; c++)
		printf("\\%03o", (unsigned)*c);
	printf("$re$\n");
}

int
main(void)
{
	print_fields();
	print_groups();
	print_keys("NEEDS_SHELL", keys_that_need_shell());
	PRINT_KEYS(JOB_FIELD_GROUP_ACTION);
	PRINT_KEYS(JOB_FIELD_GROUP_START);
	PRINT_KEYS(JOB_FIELD_GROUP_LOCK);
	PRINT_KEYS(JOB_FIELD_HTTP_ONLY);
	PRINT_KEYS(JOB_FIELD_IS_COLUMN);
	PRINT_KEYS(JOB_FIELD_NEEDS_NAME);
	PRINT_KEYS(JOB_FIELD_PROCESS_ONLY);
	PRINT_KEYS(JOB_FIELD_SINCE_0_2);
	PRINT_KEYS(JOB_FIELD_TREE_LIMIT);
	print_keys("NEEDS_NEW_WORKER", keys_with(JOB_FIELD_SINCE_0_2 | JOB_FIELD_TO_WORKER));
	PRINT_TEXT(NEED_NEW_SUPERVISOR);
	PRINT_TEXT(NEED_NEW_WORKER);
	PRINT_TEXT(NEED_NO_SLOT);
	PRINT_TEXT(NEED_GROUPED);
	print_characters("MAIL_ADDRESS_CHARACTERS", MAIL_ADDRESS_CHARACTERS);
	print_characters("HTTP_TOKEN_CHARACTERS", HTTP_TOKEN_CHARACTERS);

	PRINT_NUMBER(JOB_BYTES_MAX);
	PRINT_NUMBER(JOB_CONTAINERS_MAX);
	PRINT_NUMBER(JOB_VALUES_MAX);
	PRINT_NUMBER(JSON_DEPTH_MAX);
	PRINT_NUMBER(LIMIT_COUNT_MAX);
	PRINT_NUMBER(LOCK_PATH_MAX);
	PRINT_NUMBER(NAME_MAX_BYTES);
	PRINT_NUMBER(PATH_MAX_BYTES);
	PRINT_NUMBER(PARAMS_MAX);
	PRINT_NUMBER(AFTER_TAG_MAX);

	PRINT_NUMBER(STEP_FINISHED);
	PRINT_NUMBER(STEP_SLEEP);
	PRINT_NUMBER(STEP_EVENT_SENT);
	PRINT_NUMBER(STEP_EVENT_RECEIVED);
	PRINT_NUMBER(STEP_EVENT_TIMED_OUT);
	PRINT_NUMBER(STEP_JOIN);
	PRINT_NUMBER(FOLLOWUP_MOVED);
	PRINT_NUMBER(FOLLOWUP_WAKE);
	PRINT_NUMBER(FOLLOWUP_TIME_OUT);
	PRINT_NUMBER(FOLLOWUP_CANCEL);
	PRINT_NUMBER(FOLLOWUP_REVIVE);
	PRINT_NUMBER(FOLLOWUP_EXPIRE);

	PRINT_NUMBER(ADMIT_OK);
	PRINT_NUMBER(ADMIT_DUPLICATE);
	PRINT_NUMBER(ADMIT_NO_PARENT);
	PRINT_NUMBER(ADMIT_MAX_WAITING);
	PRINT_NUMBER(ADMIT_MAX_PENDING);
	PRINT_NUMBER(ADMIT_LOCK_IN_USE);
	PRINT_NUMBER(ADMIT_BUSY);
	PRINT_NUMBER(NEWS_WORK);
	PRINT_NUMBER(NEWS_HOUSEKEEPING);
	return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
