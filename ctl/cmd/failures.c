/* The failures command. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/ui/table.h"
#include "proto/requests.h"

/* Returns the filters that were given, as options with a space before each. */
static char *
filters_as_typed(const struct ctl *ctl)
{
	GString *out = g_string_new(json_object_get(ctl->options, "state") ? "" : " --state dead");

	for (const struct field *f = filter_fields; f->key; f++) {
		json_t *value =
		    strcmp(f->key, "cause") != 0 ? json_object_get(ctl->options, f->key) : NULL;
		g_autoptr(json_t) list =
		    json_is_array(value) ? json_incref(value) : json_pack("[O*]", value);
		g_autofree char *option = field_option(f);

		for (size_t i = 0; i < json_array_size(list); i++) {
			g_autoptr(json_t) one = json_pack("[O]", json_array_get(list, i));
			g_autofree char *text = join_strings(one, ""),
					*word = text_shell_word(text);

			g_string_append_printf(out, " --%s %s", option, word);
		}
	}
	return g_string_free(out, false);
}

static void
show_table(const struct ctl *ctl, const json_t *groups)
{
	static const struct column columns[] = { { "JOBS", COLUMN_RIGHT },
		{ "CAUSE", COLUMN_SHRINKS }, { "NEWEST", COLUMN_SHRINKS }, { 0 } };
	g_autoptr(table_t) table = table_new(columns);
	json_t *group;
	size_t i;

	json_array_foreach (groups, i, group) {
		g_autofree char *ids = join_strings(json_object_get(group, "ids"), " ");

		table_int(table, get_int(group, "count", 0));
		table_text(table, get_str(group, "cause"));
		table_text(table, ids);
	}
	table_print_or(
	    table, json_object_size(ctl->options) > 0 ? "no failed job matches" : "no job is dead");
	if (json_array_size(groups) == 0)
		return;

	g_autofree char *self = ctl_command_prefix(ctl), *filters = filters_as_typed(ctl);
	g_autofree char *cause = text_shell_word(get_str(json_array_get(groups, 0), "cause"));

	print_note(
	    "to run those of the first cause again: %s retry%s --cause=%s", self, filters, cause);
}

static bool
run_failures(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) result = client_query(&ctl->client, "failures", ctl->options, err);
	const json_t *groups = json_object_get(result, "failures");

	if (!result)
		return false;
	for (size_t i = 0; ctl->json && i < json_array_size(groups); i++)
		print_json(json_array_get(groups, i));
	if (!ctl->json)
		show_table(ctl, groups);
	if (get_int(result, "omitted", 0) > 0)
		print_note("%" PRId64
			   " jobs with other causes are not shown; narrow it down with filters",
		    get_int(result, "omitted", 0));
	return true;
}

const struct command cmd_failures = {
	.name = "failures",
	.group = GROUP_JOBS,
	.summary = "group the dead jobs by what went wrong",
	.usage = "[FILTERS]",
	.details =
	    "A cause is the exception, or the last line of stderr, with N for each number and "
	    "PATH for each path. To choose those jobs, give all of it to --cause, "
	    "or a part to --error.",
	.example = "droverctl failures --since 1d\n"
		   "droverctl retry --error 'No space left'",
	.options = FIELD_TABLES(filter_fields),
	.run = run_failures,
};
