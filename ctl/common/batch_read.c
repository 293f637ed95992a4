#include <string.h>

#include "ctl/common/batch_read.h"
#include "ctl/common/each.h"
#include "ctl/common/in_job.h"
#include "ctl/common/jobspec.h"
#include "ctl/ui/output.h"
#include "proto/client_conn.h"
#include "proto/job.h"
#include "proto/requests.h"

static void
apply_defaults(json_t *spec, json_t *defaults)
{
	/* Only keys of the line override a default.  job_check() reports defaults that clash. */
	g_autoptr(json_t) line = json_copy(spec);
	const char *key;
	json_t *value;

	json_object_foreach (defaults, key, value) {
		json_t *own = json_object_get(spec, key);

		if (own && strcmp(key, "env") == 0)
			json_object_update_missing(own, value);
		else if (!own && !job_has_rival(line, key))
			json_object_set(spec, key, value);
	}
}

static json_t *
parse_line(const char *line, GError **err)
{
	g_autoptr(GError) why = NULL;
	int number, column;
	g_autoptr(json_t) spec = value_parse(line, &number, &column, &why);

	if (json_is_object(spec))
		return g_steal_pointer(&spec);
	if (line[strspn(line, " \t")] == '[')
		fail(err, ERR_INVALID,
		    "a line must be one JSON object, and this is an array; to put each of its jobs "
		    "on "
		    "a line: jq -c '.[]'");
	else if (spec)
		fail(
		    err, ERR_INVALID, "a line must be one JSON object, as in {\"name\": \"noop\"}");
	else
		fail(err, ERR_INVALID,
		    "%s, at column %d; write each job as one JSON object on one line", why->message,
		    column);
	return NULL;
}

static json_t *
spec_of_json(const char *line, json_t *defaults, GError **err)
{
	json_t *spec = parse_line(line, err);

	if (spec)
		apply_defaults(spec, defaults);
	return spec;
}

static bool
pack_spec(struct batch *batch, json_t *spec, json_t *child, bool dry_run, GError **err)
{
	if (!fields_check(FIELD_TABLES(job_fields, dry_run_fields), spec, err) ||
	    !job_check(spec, err))
		return false;
	jobspec_add_cwd(spec);
	if (dry_run)
		set_bool(spec, "dry_run", true);
	json_object_update(spec, child);
	if (json_object_size(child) > 0)
		set_int(child, "request", get_int(child, "request", 0) + 1);
	return request_pack(batch->packed, batch->entries->len + 1, "submit", spec, err);
}

static bool
fail_line(const struct batch *batch, unsigned line, const GError *why, GError **err)
{
	g_assert(why);
	return fail(
	    err, why->code, "%s:%u: %s (nothing was submitted)", batch->name, line, why->message);
}

bool
batch_read(struct batch *batch, const struct ctl *ctl, const char *path, GError **err)
{
	g_autoptr(json_t) defaults = jobspec_options(ctl);
	g_autoptr(json_t) child = child_keys(ctl, err);
	bool dry_run = get_bool(ctl->options, "dry_run"), rounded = false;
	bool each = get_str(ctl->options, "each"), by_nul = get_bool(ctl->options, "null");

	*batch = (struct batch){
		.name = strcmp(path, "-") == 0 ? "standard input" : path,
		.packed = g_string_new(NULL),
		.entries = g_array_new(FALSE, FALSE, sizeof(struct batch_entry)),
	};
	if (ctl_operand(ctl, 0))
		set_str(defaults, "name", ctl_operand(ctl, 0));
	if (!child || (each && (!each_check(defaults, err) || !job_check(defaults, err))))
		return false;

	g_auto(GStrv) lines = each ? each_read(path, by_nul, err) : text_read_lines(path, err);
	for (unsigned i = 0; lines && lines[i]; i++) {
		g_autoptr(GError) error = NULL;

		if (lines[i][strspn(lines[i], by_nul ? "" : " \t")] == '\0')
			continue;

		g_autoptr(json_t) spec =
		    each ? each_spec(defaults, lines[i]) : spec_of_json(lines[i], defaults, &error);

		if (!spec || !pack_spec(batch, spec, child, dry_run, &error))
			return fail_line(batch, i + 1, error, err);
		if (!each && !rounded && (rounded = value_text_is_rounded(lines[i])))
			print_note("%s:%u: warning: " ROUNDED_NUMBER, batch->name, i + 1);

		struct batch_entry entry = { i + 1, batch->packed->len };
		g_array_append_val(batch->entries, entry);
	}
	return lines != NULL;
}

void
batch_clear(struct batch *batch)
{
	g_string_free(batch->packed, TRUE);
	g_array_unref(batch->entries);
}
