#include "ctl/ui/job_view.h"
#include "ctl/ui/output.h"
#include "proto/job.h"

/* Returns a value as text for people, or NULL if it is unset or false. */
static char *
value_text(const struct field *f, const json_t *value)
{
	if (!value || json_is_null(value) || json_is_false(value))
		return NULL;
	if (f->flags & FIELD_LIST)
		return join_strings(value, ", ");
	if (f->zero && json_is_integer(value) && json_integer_value(value) == 0)
		return g_strdup(f->zero);

	GString *out = g_string_new(NULL);
	const char *key;
	json_t *item;

	if (f->type == FIELD_BOOL) {
		g_string_append(out, "yes");
	} else if (f->type == FIELD_DURATION) {
		g_string_append(out, duration_text(json_integer_value(value)).s);
	} else if (f->type == FIELD_SIZE) {
		g_autofree char *size =
		    g_format_size_full((guint64)json_integer_value(value), G_FORMAT_SIZE_IEC_UNITS);

		g_string_append(out, size);
	} else if (f->type == FIELD_BYTES) {
		g_string_append_printf(out, "%zu bytes", json_string_length(value));
	} else if (f->type == FIELD_ENV && json_is_object(value)) {
		json_object_foreach ((json_t *)value, key, item)
			g_string_append_printf(out, "%s%s", out->len ? ", " : "", key);
	} else if (f->type != FIELD_JSON && json_is_string(value)) {
		g_string_append(out, json_string_value(value));
	} else {
		value_dump(out, value);
	}
	return g_string_free(out, FALSE);
}

static bool
is_default(const struct field *f, const char *text)
{
	return f->preset && g_strcmp0(f->preset, text) == 0;
}

void
job_print_spec(const json_t *job)
{
	g_autofree char *command = job_command(job);

	print_field("runs", PLAIN, command);
	for (const struct field *f = job_fields; f->key; f++) {
		g_autofree char *text = value_text(f, json_object_get(job, f->key));
		g_autofree char *label = field_option(f);

		if (!(f->flags & JOB_FIELD_IN_COMMAND) && !is_default(f, text))
			print_field(label, PLAIN, text);
	}
}
