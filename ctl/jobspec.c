#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "ctl/jobspec.h"
#include "ctl/output.h"
#include "proto/job.h"
#include "proto/requests.h"

json_t *
jobspec_options(const struct ctl *ctl)
{
	json_t *spec = ctl_pick(ctl, job_fields);

	if (ctl->program) {
		json_t *argv = json_array();

		for (char **word = ctl->program; *word; word++)
			json_array_append_new(argv, value_str(*word));
		json_object_set_new(spec, "argv", argv);
	}
	return spec;
}

void
jobspec_add_cwd(json_t *spec)
{
	static char here[PATH_MAX];

	if (!json_object_get(spec, "argv") && !json_object_get(spec, "shell"))
		return;
	if (json_object_get(spec, "cwd") || json_object_get(spec, "lock_path"))
		return;
	if (!*here && !getcwd(here, sizeof here)) {
		note("warning: the working directory is gone, so the job will run in /");
		g_strlcpy(here, "/", sizeof here);
	}
	set_str(spec, "cwd", here);
}

json_t *
jobspec_from_arguments(const struct ctl *ctl, const char *name, GError **err)
{
	g_autoptr(json_t) spec = jobspec_options(ctl);

	if (name)
		set_str(spec, "name", name);
	if (!fields_check(FIELD_TABLES(job_fields), spec, err) || !job_check(spec, err))
		return NULL;
	return g_steal_pointer(&spec);
}

/* A value as it would be typed, more or less; NULL if it is not worth a line. */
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
jobspec_print(const json_t *job)
{
	static const char *const elsewhere[] = { "name", "task", "argv", "shell", "url", "method",
		NULL };
	g_autofree char *command = job_command(job);

	print_field("runs", PLAIN, command);
	for (const struct field *f = job_fields; f->key; f++) {
		g_autofree char *text = value_text(f, json_object_get(job, f->key));
		g_autofree char *label = field_option(f);

		if (text_index(elsewhere, f->key) < 0 && !is_default(f, text))
			print_field(label, PLAIN, text);
	}
}

static bool
parse_id(const char *word, int64_t *id, GError **err)
{
	gint64 n = 0;

	if (!g_ascii_string_to_signed(word, 10, 1, INT64_MAX, &n, NULL))
		return fail(err, ERR_INVALID,
		    "\"%s\" is not a job id, which is a whole number from 1; find it with: "
		    "droverctl list",
		    word);
	*id = n;
	return true;
}

bool
take_id(struct ctl *ctl, GError **err)
{
	int64_t id = 0;

	if (!parse_id(ctl_operand(ctl, 0), &id, err))
		return false;
	set_int(ctl->options, "id", id);
	return true;
}

bool
take_ids(struct ctl *ctl, GError **err)
{
	json_t *ids = json_array();

	json_object_set_new(ctl->options, "ids", ids);
	for (unsigned i = 0; i < ctl->operands->len; i++) {
		int64_t id = 0;

		if (!parse_id(ctl_operand(ctl, i), &id, err))
			return false;
		json_array_append_new(ids, json_integer(id));
	}
	return true;
}

bool
take_ids_or_filters(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) filters = ctl_pick(ctl, filter_fields);
	bool has_all = field_by_key(ctl->command->options, "all") != NULL;
	const char *ways = has_all ? "job ids, filters such as --name, or --all" :
				     "job ids, or filters such as --name";
	int given = (ctl->operands->len > 0) + (json_object_size(filters) > 0) +
	    get_bool(ctl->options, "all");

	if (given == 0)
		return ctl_misused(ctl, err, "which jobs? Give %s", ways);
	if (given > 1)
		return ctl_misused(ctl, err, "choose jobs in one way only: %s", ways);
	return ctl->operands->len == 0 || take_ids(ctl, err);
}
