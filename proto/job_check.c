/* The checks that concern a job as a whole, after each option has passed its own. */
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/mail.h"
#include "lib/base/url.h"
#include "proto/job.h"

/* Returns the option as a message names it. */
static char *
option_label(const struct field *f)
{
	g_autofree char *option = field_option(f);

	if (strcmp(f->key, "argv") == 0)
		return g_strdup("a program");
	return g_strconcat(f->flags & FIELD_NO_OPTION ? "" : "--", option, NULL);
}

static bool
fail_combination(const struct field *a, const char *verb, const struct field *b, GError **err)
{
	g_autofree char *first = option_label(a), *second = option_label(b);

	return fail(err, ERR_INVALID, "%s %s %s", first, verb, second);
}

/*
 * Refuses options that do not go together: one for a process in an HTTP job or the reverse, or two
 * that exclude each other, which share one of the flags in JOB_FIELD_GROUPS.
 */
static bool
check_combination(const json_t *spec, GError **err)
{
	bool is_http = json_object_get(spec, "url");
	const struct field *misplaced =
	    job_find_field(spec, is_http ? JOB_FIELD_PROCESS_ONLY : JOB_FIELD_HTTP_ONLY);
	unsigned seen = 0;

	if (misplaced)
		return fail_combination(misplaced, is_http ? "does not go with" : "needs",
		    field_by_key(FIELD_TABLES(job_fields), "url"), err);
	for (const struct field *f = job_fields; f->key; f++) {
		unsigned group = f->flags & JOB_FIELD_GROUPS;

		if (!group || !json_object_get(spec, f->key))
			continue;
		if (seen & group)
			return fail_combination(
			    job_find_field(spec, group), "does not go with", f, err);
		seen |= group;
	}
	return true;
}

/*
 * A process that is left running would outlast the job's lock, and escape a limit such as on
 * memory.
 */
static bool
check_leave_running(const json_t *spec, GError **err)
{
	const struct field *rival = get_bool(spec, "leave_running") ?
	    job_find_field(spec, JOB_FIELD_GROUP_LOCK | JOB_FIELD_TREE_LIMIT) :
	    NULL;

	return !rival ||
	    fail_combination(field_by_key(FIELD_TABLES(job_fields), "leave_running"),
		"does not go with", rival, err);
}

static bool
check_mail(const json_t *spec, GError **err)
{
	const char *to = get_str(spec, "mail_to");
	g_auto(GStrv) addresses = to ? mail_addresses(to, err) : NULL;

	if (to && !addresses)
		g_prefix_error(err, "--mail-to: ");
	return !to || addresses;
}

/* Refuses an option that counts the jobs of one name, in a job that was given no name. */
static bool
check_unnamed(const json_t *spec, GError **err)
{
	const struct field *f = job_find_field(spec, JOB_FIELD_NEEDS_NAME);
	g_autofree char *option = f ? option_label(f) : NULL;

	return !f ||
	    fail(err, ERR_INVALID, "%s applies to the jobs of one name; give a NAME", option);
}

/* Whether the text has one of the refused characters, or a control character not allowed. */
static bool
has_bad_character(const char *s, const char *allowed, const char *refused)
{
	for (; *s; s++)
		if ((g_ascii_iscntrl(*s) && !strchr(allowed, *s)) || strchr(refused, *s))
			return true;
	return false;
}

/* Checks the URL, the method and the headers.  Errors quote none, since any may be secret. */
static bool
check_http(const json_t *spec, GError **err)
{
	const char *url = get_str(spec, "url"), *method = get_str(spec, "method");
	const json_t *headers = json_object_get(spec, "headers");
	g_autofree char *host = url_host(url);

	if (g_ascii_strncasecmp(url, "http://", 7) != 0 &&
	    g_ascii_strncasecmp(url, "https://", 8) != 0)
		return fail(err, ERR_INVALID, "--url must start with http:// or https://");
	if (has_bad_character(url, "", " "))
		return fail(err, ERR_INVALID,
		    "--url holds a space or a control character; percent-encode it, as in %%20");
	if (!host || !*host)
		return fail(
		    err, ERR_INVALID, "--url needs a host, and a port from 0 to 65535 or none");
	if (method && method[strspn(method, HTTP_TOKEN_CHARACTERS)] != '\0')
		return fail(err, ERR_INVALID, "--method must be one word, such as PUT");
	for (size_t i = 0; i < json_array_size(headers); i++) {
		const char *header = json_string_value(json_array_get(headers, i));
		size_t name = strspn(header, HTTP_TOKEN_CHARACTERS);

		if (name == 0 || header[name] != ':' || has_bad_character(header, "\t", ""))
			return fail(err, ERR_INVALID,
			    "header %zu must be 'Name: value', on one line", i + 1);
	}
	return true;
}

bool
job_check_size(const json_t *spec, GError **err)
{
	struct weight w = value_weigh(spec);

	return (w.bytes <= JOB_BYTES_MAX && w.values <= JOB_VALUES_MAX &&
		   w.containers <= JOB_CONTAINERS_MAX) ||
	    fail(err, ERR_TOO_LARGE,
		"the job is too large, at %zu bytes and %zu values; put its data in a file",
		w.bytes, w.values);
}

bool
job_check(const json_t *spec, GError **err)
{
	const char *program = job_program(spec);
	bool named = get_str(spec, "name") || get_str(spec, "task");

	if (!named && !job_find_field(spec, JOB_FIELD_GROUP_ACTION))
		return fail(err, ERR_INVALID,
		    "nothing to run; give a task's name, -- PROGRAM, --shell or --url");
	if (json_object_get(spec, "argv") && (!program || !*program))
		return fail(err, ERR_INVALID, "the program's name is empty");
	if (!named && !check_unnamed(spec, err))
		return false;
	return check_combination(spec, err) && check_leave_running(spec, err) &&
	    check_mail(spec, err) && (!get_str(spec, "url") || check_http(spec, err)) &&
	    job_check_size(spec, err);
}
