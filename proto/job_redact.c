/* Showing a job to people and in logs, without its secrets. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/url.h"
#include "proto/job.h"

#define AUDITED_CHARACTERS 80

json_t *
job_redact(const json_t *spec)
{
	json_t *copy = json_copy((json_t *)spec), *env = json_object_get(spec, "env"), *value;
	const json_t *headers = json_object_get(spec, "headers");
	const char *url = get_str(spec, "url"), *name;
	g_autofree char *shown = url ? url_redact(url) : NULL;

	if (url)
		set_str(copy, "url", shown);
	if (env)
		json_object_set_new(copy, "env", json_object());
	json_object_foreach (env, name, value)
		set_str(json_object_get(copy, "env"), name, REDACTED);
	if (headers)
		json_object_set_new(copy, "headers", json_array());
	for (size_t i = 0; i < json_array_size(headers); i++) {
		const char *header = json_string_value(json_array_get(headers, i));

		json_array_append_new(json_object_get(copy, "headers"),
		    value_printf("%.*s: " REDACTED,
			header ? (int)strspn(header, HTTP_TOKEN_CHARACTERS) : 0,
			header ? header : ""));
	}
	return copy;
}

char *
job_command(const json_t *spec)
{
	const json_t *argv = json_object_get(spec, "argv");
	const char *url = get_str(spec, "url"), *method = get_str(spec, "method");

	if (url) {
		g_autofree char *shown = url_redact(url);

		if (!method)
			method = json_object_get(spec, "body") ? "POST" : "GET";
		return g_strconcat(method, " ", shown, NULL);
	}
	if (!argv)
		return g_strdup(get_str(spec, "shell") ? get_str(spec, "shell") : job_task(spec));

	GString *line = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(argv); i++) {
		const char *arg = json_string_value(json_array_get(argv, i));
		g_autofree char *word = text_shell_word(arg ? arg : "");

		g_string_append_printf(line, "%s%s", i > 0 ? " " : "", word);
	}
	return g_string_free(line, FALSE);
}

char *
job_command_start(const json_t *spec)
{
	g_autofree char *command = job_command(spec);
	char *start = g_utf8_make_valid(command, -1);

	if (g_utf8_strlen(start, -1) > AUDITED_CHARACTERS)
		*g_utf8_offset_to_pointer(start, AUDITED_CHARACTERS) = '\0';
	return start;
}
