/* The help and version commands.  Help is generated from the tables of commands and fields. */
#include <string.h>

#include "ctl/common/command_line.h"
#include "ctl/ui/output.h"
#include "proto/schedule.h"

#define WIDTH 79
#define SUMMARY_COLUMN 20
#define OPTION_COLUMN 28

static const char *const group_titles[] = {
	[GROUP_SUPERVISOR] = "The supervisor:",
	[GROUP_SERVICES] = "Services:",
	[GROUP_JOBS] = "Jobs:",
	[GROUP_WORKFLOWS] = "Workflows:",
	[GROUP_QUEUES] = "Queues:",
	[GROUP_SCHEDULES] = "Schedules:",
	[GROUP_DIAGNOSIS] = "Diagnosis:",
	[GROUP_HELP] = "Help:",
};

static void
append_heading(GString *out, const char *title)
{
	g_string_append_c(out, '\n');
	append_coloured(out, BOLD, title);
	g_string_append_c(out, '\n');
}

static void
append_entry(GString *out, const char *term, int column, const char *text)
{
	if ((int)strlen(term) + 3 > column)
		g_string_append_printf(out, "  %s\n%*s", term, column, "");
	else
		g_string_append_printf(out, "  %-*s", column - 2, term);
	append_wrapped(out, text, column, WIDTH);
}

static void
append_option(GString *out, const struct field *f, const char *preset)
{
	g_autoptr(GString) term = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(f->help);
	g_autofree char *option = field_option(f);

	if (f->letter)
		g_string_append_printf(term, "-%c, ", f->letter);
	g_string_append_printf(term, "--%s", option);
	if (f->type != FIELD_BOOL)
		g_string_append_printf(term, " %s", f->arg);
	for (const char *const *c = f->choices; c && *c; c++) {
		if (!strchr(f->arg, '|') && !strstr(f->help, f->choices[0]))
			g_string_append_printf(text, "%s%s", c == f->choices ? ": " : ", ", *c);
	}
	if ((f->flags & FIELD_LIST) || f->type == FIELD_ENV)
		g_string_append(text, "; may be repeated");
	if (preset && f->type != FIELD_BOOL)
		g_string_append_printf(text, " (default: %s)", preset);
	append_entry(out, term->str, OPTION_COLUMN, text->str);
}

static void
append_options(GString *out, const char *title, field_tables tables, bool for_schedule)
{
	for (; tables && *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			if ((f->flags & FIELD_NO_OPTION) || (for_schedule && f->not_in_schedule))
				continue;
			if (title)
				append_heading(out, g_steal_pointer(&title));
			append_option(out, f,
			    for_schedule && g_str_equal(f->key, "max_attempts") ?
				G_STRINGIFY(SCHEDULE_MAX_ATTEMPTS) :
				f->preset);
		}
	}
}

static void
append_examples(GString *out, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

	for (char **line = lines; *line; line++)
		g_string_append_printf(out, "  %s\n", *line);
}

static void
explain_command(GString *out, const struct command *c)
{
	g_auto(GStrv) forms = g_strsplit(c->usage && *c->usage ? c->usage : "[OPTIONS]", "\n", 0);
	g_autoptr(GString) text = g_string_new(c->summary);

	for (char **form = forms; *form; form++) {
		g_string_append_printf(
		    out, "%-6s droverctl %s ", form == forms ? "usage:" : "", c->name);
		append_wrapped(
		    out, *form, (int)(strlen("usage: droverctl  ") + strlen(c->name)), WIDTH);
	}
	text->str[0] = g_ascii_toupper(text->str[0]);
	g_string_append_c(text, '.');
	if (c->details)
		g_string_append_printf(text, " %s", c->details);
	if (c->alias)
		g_string_append_printf(text, " Also called \"%s\".", c->alias);
	g_string_append_c(out, '\n');
	append_wrapped(out, text->str, 0, WIDTH);

	append_options(out, "Options:", c->options, command_in_family(c, "schedule"));
	append_options(out, "Options of every command:", FIELD_TABLES(global_fields), false);
	append_heading(out, "Example:");
	append_examples(out, c->example);
}

static void
explain_family(GString *out, command_table commands, const char *family)
{
	g_string_append_printf(out, "usage: droverctl %s COMMAND [OPTIONS]\n", family);
	append_heading(out, "Commands:");
	for (command_table c = commands; *c; c++) {
		if (command_in_family(*c, family))
			append_entry(out, (*c)->name, SUMMARY_COLUMN, (*c)->summary);
	}
	append_heading(out, "Example:");
	for (command_table c = commands; *c; c++) {
		if (command_in_family(*c, family))
			append_examples(out, (*c)->example);
	}
}

static void
explain_all(GString *out, command_table commands)
{
	g_string_append(out, "usage: droverctl COMMAND [OPTIONS]\n");
	for (enum group group = 0; group < GROUP_HIDDEN; group++) {
		append_heading(out, group_titles[group]);
		for (command_table c = commands; *c; c++) {
			if ((*c)->group == group)
				append_entry(out, (*c)->name, SUMMARY_COLUMN, (*c)->summary);
		}
	}
	append_options(out, "Options of every command:", FIELD_TABLES(global_fields), false);
	append_heading(out, "Example:");
	append_examples(out,
	    "droverctl start --allow-shell-jobs\n"
	    "droverctl submit --follow -- echo hello");
	g_string_append(out, "\nMore: droverctl COMMAND --help, and man droverctl\n");
}

static json_t *
options_to_json(field_tables tables)
{
	json_t *list = json_array();

	for (; tables && *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			g_autofree char *option = field_option(f);

			if (!(f->flags & FIELD_NO_OPTION))
				json_array_append_new(list,
				    json_pack("{ss ss? ss ss?}", "option", option, "value",
					f->type == FIELD_BOOL ? NULL : f->arg, "help", f->help,
					"default", f->preset));
		}
	}
	return list;
}

static json_t *
help_to_json(command_table commands, const char *topic, const struct command *only)
{
	json_t *list = json_array();

	for (command_table p = commands; *p; p++) {
		const struct command *c = *p;

		if (*topic ? c == only || command_in_family(c, topic) : c->group != GROUP_HIDDEN)
			json_array_append_new(list,
			    json_pack("{ss ss? ss ss? ss so}", "name", c->name, "alias", c->alias,
				"summary", c->summary, "usage", c->usage, "example", c->example,
				"options", options_to_json(c->options)));
	}
	return json_pack(
	    "{so so}", "commands", list, "options", options_to_json(FIELD_TABLES(global_fields)));
}

static bool
run_help(struct ctl *ctl, GError **err)
{
	const char *first = ctl_operand(ctl, 0), *second = ctl_operand(ctl, 1);
	g_autofree char *topic = g_strjoin(" ", first, second, NULL);
	const struct command *command = command_find(ctl->commands, topic);
	g_autoptr(GString) out = g_string_new(NULL);

	if (*topic && !command && !command_is_family(ctl->commands, topic))
		return command_unknown(ctl->commands, topic, err);
	if (ctl->json) {
		g_autoptr(json_t) value = help_to_json(ctl->commands, topic, command);

		print_json(value);
	} else if (command) {
		explain_command(out, command);
	} else if (*topic) {
		explain_family(out, ctl->commands, topic);
	} else {
		explain_all(out, ctl->commands);
	}
	fputs(out->str, stdout);
	return true;
}

const struct command cmd_help = {
	.name = "help",
	.group = GROUP_HELP,
	.summary = "list the commands, or explain one",
	.usage = "[COMMAND]",
	.example = "droverctl help queue set",
	.max_operands = 2,
	.operand = OPERAND_COMMAND,
	.run = run_help,
};

static bool
run_version(struct ctl *ctl, GError **err)
{
	puts(ctl->json ? "{\"version\":\"" PACKAGE_VERSION "\"}" : "droverctl " PACKAGE_VERSION);
	return true;
}

const struct command cmd_version = {
	.name = "version",
	.group = GROUP_HELP,
	.summary = "print droverctl's version",
	.example = "droverctl version",
	.run = run_version,
};
