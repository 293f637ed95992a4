#include <string.h>

#include "ctl/import/crontab.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/mail.h"
#include "lib/cron/cron.h"
#include "lib/cron/zone.h"

#define BLANKS " \t"
#define CRON_PATH "/usr/bin:/bin"
#define RANDOM_DELAY_MAX (24 * 60) /* minutes */

struct reader {
	const char *name;
	int line;
	bool system_format;
	json_t *env; /* what cron sets, and the assignments so far */
	int64_t jitter;
	json_t *entries;
	json_t *warnings;
};

static const char *
skip_blanks(const char *p)
{
	return p + strspn(p, BLANKS);
}

static const char *
skip_word(const char *p)
{
	return skip_blanks(p + strcspn(p, BLANKS));
}

static char *
copy_trimmed(const char *start, const char *end)
{
	return g_strchomp(g_strndup(start, end - start));
}

/* A variable's value, or NULL if it is unset or empty. */
static const char *
variable(const struct reader *r, const char *name)
{
	const char *value = get_str(r->env, name);

	return value != NULL && value[0] != '\0' ? value : NULL;
}

/* Quotes around the whole value keep its outer blanks.  Nothing is expanded. */
static bool
unquote(char *value, GError **err)
{
	size_t len = strlen(value);

	if (value[0] != '"' && value[0] != '\'')
		return true;
	if (len < 2 || value[len - 1] != value[0])
		return fail(err, ERR_INVALID,
		    "the value opens with %c and must end with it; a comment needs a line of its "
		    "own",
		    value[0]);
	memmove(value, value + 1, len - 2);
	value[len - 2] = '\0';
	return true;
}

static void
warn(const struct reader *r, const char *text)
{
	json_array_append_new(r->warnings, value_printf("%s:%d: %s", r->name, r->line, text));
}

static bool
read_cron_tz(struct reader *r, const char *value, GError **err)
{
	g_autoptr(GTimeZone) zone = value[0] != '\0' ? zone_open(value, err) : NULL;

	if (zone != NULL)
		warn(r,
		    "CRON_TZ sets the time zone of the lines below, as in cronie; Debian's cron "
		    "ignores it, so remove it to keep the hours at which that ran them");
	return zone != NULL || value[0] == '\0';
}

static bool
read_mailto(struct reader *r, const char *value, GError **err)
{
	g_auto(GStrv) addresses = value[0] != '\0' ? mail_addresses(value, err) : NULL;

	g_prefix_error(err, "MAILTO: ");
	return addresses != NULL || value[0] == '\0';
}

static bool
read_mailfrom(struct reader *r, const char *value, GError **err)
{
	if (value[0] != '\0')
		warn(r, "MAILFROM has no effect: sendmail chooses the sender");
	return true;
}

static bool
read_random_delay(struct reader *r, const char *value, GError **err)
{
	guint64 minutes = 0;

	if (value[0] != '\0' &&
	    !g_ascii_string_to_unsigned(value, 10, 0, RANDOM_DELAY_MAX, &minutes, NULL))
		return fail(err, ERR_INVALID, "RANDOM_DELAY must be a number of minutes, up to %d",
		    RANDOM_DELAY_MAX);
	r->jitter = (int64_t)minutes * MINUTE;
	if (minutes > 0)
		warn(r,
		    "RANDOM_DELAY becomes the jitter of the lines below, as in cronie; Debian's "
		    "cron ignores it");
	return true;
}

/* Cron does not let a crontab change it. */
static bool
read_logname(struct reader *r, const char *value, GError **err)
{
	json_object_del(r->env, "LOGNAME");
	return true;
}

/* The variables that mean something to cron itself. */
static const struct {
	const char *name;
	bool (*read)(struct reader *r, const char *value, GError **err);
} special_variables[] = {
	{ "CRON_TZ", read_cron_tz },
	{ "LOGNAME", read_logname },
	{ "MAILFROM", read_mailfrom },
	{ "MAILTO", read_mailto },
	{ "RANDOM_DELAY", read_random_delay },
};

static bool
read_assignment(struct reader *r, const char *line, const char *equals, GError **err)
{
	g_autofree char *name = copy_trimmed(line, equals);
	g_autofree char *value = g_strstrip(g_strdup(equals + 1));

	if (name[0] == '\0' || !g_utf8_validate(name, -1, NULL))
		return fail(
		    err, ERR_INVALID, "an assignment needs a name, as in PATH=/usr/bin:/bin");
	if (!unquote(value, err))
		return false;
	set_str(r->env, name, value);
	for (size_t i = 0; i < G_N_ELEMENTS(special_variables); i++)
		if (strcmp(name, special_variables[i].name) == 0)
			return special_variables[i].read(r, value, err);
	return true;
}

/* The first bare % ends the command, and the later ones end the lines of its input. */
static void
split_at_percent(const char *p, GString *command, GString *input)
{
	GString *out = command;

	for (; *p != '\0'; p++) {
		if (p[0] == '\\' && p[1] != '\0') {
			if (*++p != '%')
				g_string_append_c(out, '\\');
			g_string_append_c(out, *p);
		} else if (*p != '%') {
			g_string_append_c(out, *p);
		} else if (out == input) {
			g_string_append_c(out, '\n');
		} else {
			out = input;
		}
	}
	if (input->len > 0 && input->str[input->len - 1] != '\n')
		g_string_append_c(input, '\n');
}

static bool
read_command(const struct reader *r, const char *text, json_t *entry, GError **err)
{
	g_autoptr(GString) command = g_string_new(NULL);
	g_autoptr(GString) input = g_string_new(NULL);
	const char *shell = variable(r, "SHELL");
	const char *home = variable(r, "HOME");

	split_at_percent(text, command, input);
	if (command->len == 0)
		return fail(err, ERR_INVALID, "there is no command after the %s",
		    r->system_format ? "time and the user" : "time");

	if (shell == NULL || strcmp(shell, "/bin/sh") == 0)
		set_str(entry, "shell", command->str);
	else
		json_object_set_new(entry, "argv",
		    json_pack("[oso]", value_str(shell), "-c", value_str(command->str)));
	if (input->len > 0)
		set_str(entry, "stdin", input->str);
	if (home != NULL && home[0] == '/')
		set_str(entry, "cwd", home);
	if (variable(r, "MAILTO") != NULL)
		set_str(entry, "mail_to", variable(r, "MAILTO"));
	json_object_set_new(entry, "env", json_copy(r->env));
	set_bool(entry, "leave_running", true);
	set_bool(entry, "no_slot", true);
	return true;
}

static int
words_of_time(const char *line)
{
	if (line[0] != '@')
		return CRON_FIELDS;
	return g_ascii_strncasecmp(line, "@every", strlen("@every")) == 0 ? 2 : 1;
}

/* Reads cronie's -n, which mails only what failed.  Returns where the command starts, or NULL. */
static const char *
read_flags(const char *text, json_t *entry, GError **err)
{
	for (; text[0] == '-'; text = skip_word(text)) {
		int len = (int)strcspn(text, BLANKS);

		if (len != 2 || text[1] != 'n') {
			fail(err, ERR_INVALID,
			    "unknown option %.*s before the command; only -n is read", len, text);
			return NULL;
		}
		set_str(entry, "mail_on", "failure");
	}
	return text;
}

/* Some crons have a field for seconds first.  Read as five, its last field would be the command. */
static bool
check_five_fields(const struct reader *r, const char *line, const char *sixth, GError **err)
{
	g_autofree char *word = copy_trimmed(sixth, skip_word(sixth));
	g_autofree char *later = copy_trimmed(skip_word(line), skip_word(sixth));
	g_autoptr(cron_t) without_seconds = cron_parse(later, "UTC", NULL);
	bool is_field = word[strspn(word, G_CSET_DIGITS "*?/,-")] == '\0' && word[0] != '/';

	/* A name such as mon may be a user or a program, unless it is part of a range or a list. */
	if (without_seconds != NULL &&
	    (is_field || strpbrk(word, ",-") != NULL ||
		(!r->system_format && g_ascii_isupper(word[0]))))
		return fail(err, ERR_INVALID,
		    "this time has six fields, and the first would be seconds; write five: %s",
		    later);
	return !is_field || word[0] == '\0' ||
	    fail(err, ERR_INVALID,
		"this time has more than five fields; write minute, hour, day of the month, month "
		"and day of the week");
}

static bool
read_entry(struct reader *r, const char *line, GError **err)
{
	g_autoptr(json_t) entry = json_pack("{si}", "line", r->line);
	const char *zone = variable(r, "CRON_TZ");
	const char *rest = line;

	for (int i = words_of_time(line); i > 0; i--)
		rest = skip_word(rest);

	if (line[0] != '@' && !check_five_fields(r, line, rest, err))
		return false;

	g_autofree char *expr = g_strdelimit(copy_trimmed(line, rest), "\t", ' ');
	g_autoptr(cron_t) cron = cron_parse(expr, zone != NULL ? zone : "UTC", err);

	if (cron == NULL)
		return false;
	set_str(entry, "expr", expr);
	if (zone != NULL)
		set_str(entry, "tz", zone);
	if (r->jitter > 0)
		set_int(entry, "jitter_ms", r->jitter);
	if (r->system_format) {
		g_autofree char *user = copy_trimmed(rest, skip_word(rest));

		set_str(entry, "user", user);
		rest = skip_word(rest);
	}
	rest = read_flags(rest, entry, err);
	if (rest == NULL || !read_command(r, rest, entry, err))
		return false;
	json_array_append(r->entries, entry);
	return true;
}

/* One is harmless only inside a value or a command, and even there it is seldom meant. */
static bool
check_no_break_space(const struct reader *r, const char *line, const char *equals, GError **err)
{
	const char *found = cron_find_no_break_space(line), *free_text = line;

	if (found == NULL)
		return true;
	if (equals[0] == '=')
		free_text = skip_blanks(equals + 1);
	for (int i = equals[0] == '=' ? 0 : words_of_time(line) + r->system_format; i > 0; i--)
		free_text = skip_word(free_text);
	if (found <= free_text)
		return fail(err, ERR_INVALID,
		    "this line has a no-break space, as text from a web page may; type plain "
		    "spaces");
	warn(r, "this line has a no-break space, which a shell does not take for a space");
	return true;
}

static bool
read_line(struct reader *r, const char *line, GError **err)
{
	line = skip_blanks(line);
	if (line[0] == '\0' || line[0] == '#')
		return true;

	const char *after_word = skip_blanks(line + strcspn(line, BLANKS "="));

	if (!check_no_break_space(r, line, after_word, err))
		return false;
	if (after_word[0] == '=')
		return read_assignment(r, line, after_word, err);
	if (g_ascii_isalpha(line[0]))
		return fail(err, ERR_INVALID,
		    "this is neither NAME=VALUE nor a time and a command; a comment starts with #");
	/* In cronie, a leading - keeps the line out of syslog, where Drover writes nothing. */
	return read_entry(r, skip_blanks(line + (line[0] == '-')), err);
}

json_t *
crontab_parse(
    const char *name, char *const *lines, bool system_format, json_t *warnings, GError **err)
{
	g_autoptr(json_t) env = json_pack("{ss ss}", "SHELL", "/bin/sh", "PATH", CRON_PATH);
	g_autoptr(json_t) entries = json_array();
	struct reader r = { name, 1, system_format, env, 0, entries, warnings };

	for (; lines[r.line - 1] != NULL; r.line++) {
		if (!read_line(&r, lines[r.line - 1], err)) {
			g_prefix_error(err, "%s:%d: ", name, r.line);
			return NULL;
		}
	}
	return g_steal_pointer(&entries);
}
