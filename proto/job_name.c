/*
 * The name of a job that was given none.  The SQL function job_name() follows the same rules, and
 * tests/cases/admission.jsonl holds the two together.
 */
#include <string.h>

#include "lib/base/url.h"
#include "proto/job.h"

/* Returns a command's first word that is not an assignment, whose value may be secret. */
static char *
shell_program(const char *command)
{
	g_auto(GStrv) words = NULL;

	g_shell_parse_argv(command, NULL, &words, NULL);
	for (char **word = words; word && *word; word++) {
		const char *start = *word + strspn(*word, "({"), *value = strchr(start, '=');
		size_t len = strcspn(start, ";|&<>()");

		/* With a substitution in it, only a shell can tell where the value ends. */
		if (value && strpbrk(value, "(`{"))
			break;
		if (len > 0 && !value)
			return g_strndup(start, len);
	}
	return g_strdup("sh");
}

char *
job_name(const json_t *spec)
{
	const char *given = get_str(spec, "name") ? get_str(spec, "name") : get_str(spec, "task");
	const char *url = get_str(spec, "url"), *shell = get_str(spec, "shell");

	if (given)
		return g_strdup(given);

	g_autofree char *path = url ? url_host(url) :
	    shell		    ? shell_program(shell) :
				      g_strdup(job_program(spec));
	g_autofree char *base = g_path_get_basename(path ? path : "");
	char *name = g_utf8_make_valid(base, -1);

	if (strlen(name) > NAME_MAX_BYTES)
		*g_utf8_find_prev_char(name, name + NAME_MAX_BYTES + 1) = '\0';
	return name;
}
