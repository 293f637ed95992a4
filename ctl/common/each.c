#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/common/each.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/job.h"

#define MARK "{}"
#define SAFE_FORM "-- sh -c 'COMMAND \"$1\"' sh {}"

/* Programs whose -c takes a shell script. */
static const char *const shells[] = { "sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh",
	"rbash", "tcsh", "yash", "zsh", "flock", "runuser", "script", "su", NULL };

static const char *
word_at(const json_t *argv, size_t i)
{
	return json_string_value(json_array_get(argv, i));
}

static bool
is_shell(const char *word)
{
	const char *slash = strrchr(word, '/');

	return text_index(shells, slash ? slash + 1 : word) >= 0;
}

/* -c may stand among other letters, as in -ec. */
static bool
announces_script(const char *word)
{
	return word[0] == '-' &&
	    (word[1] == '-' ? g_str_has_prefix(word, "--command") : strchr(word, 'c') != NULL);
}

/* Whether the script that the shell at argv[i] is given with -c has a {}. */
static bool
script_has_mark(const json_t *argv, size_t i)
{
	const char *word;

	do
		word = word_at(argv, ++i);
	while (word && !announces_script(word));
	/* More options may come before the script, and -o takes a name. */
	for (; word && (*word == '-' || *word == '+'); word = word_at(argv, ++i)) {
		if (strstr(word, MARK))
			return true;
		if (word[1] != '-' && (g_str_has_suffix(word, "o") || g_str_has_suffix(word, "O")))
			i++;
	}
	return word && strstr(word, MARK);
}

/* A {} in a key or a path would be the same text for every job, which nobody means. */
static bool
check_options_have_no_mark(const json_t *spec, GError **err)
{
	for (const struct field *f = job_fields; f->key; f++) {
		const char *text = get_str(spec, f->key);

		if ((f->type == FIELD_NAME || f->type == FIELD_PATH) && text &&
		    strstr(text, MARK)) {
			g_autofree char *option = field_option(f);

			return fail(err, ERR_INVALID,
			    "--each replaces {} only after \"--\", and not in %s%s; to vary that, "
			    "use --batch",
			    f->flags & FIELD_NO_OPTION ? "the " : "--", option);
		}
	}
	return true;
}

/* With either option, the first line's job would stand for all the others. */
static bool
check_each_line_gets_a_job(const json_t *spec, GError **err)
{
	bool debounced = json_object_get(spec, "debounce_ms");

	return (!debounced && !json_object_get(spec, "idempotency_key")) ||
	    fail(err, ERR_INVALID,
		"--each does not go with --%s, since only the first line would run; "
		"to give each job its own key, use --batch",
		debounced ? "debounce" : "idempotency-key");
}

bool
each_check(const json_t *spec, GError **err)
{
	const json_t *argv = json_object_get(spec, "argv");
	bool has_mark = false;

	if (json_object_get(spec, "shell"))
		return fail(err, ERR_INVALID,
		    "--each does not go with --shell, which would run each line as code; write: %s",
		    SAFE_FORM);
	/* The shell need not be the first word, as in "nice sh -c". */
	for (size_t i = 0; i < json_array_size(argv); i++) {
		if (is_shell(word_at(argv, i)) && script_has_mark(argv, i))
			return fail(err, ERR_INVALID,
			    "{} in the script of %s -c would run each line as code; write: %s",
			    word_at(argv, i), SAFE_FORM);
		has_mark |= strstr(word_at(argv, i), MARK) != NULL;
	}
	if (!has_mark)
		return fail(err, ERR_INVALID,
		    "--each needs a program with {} where the line goes, as in: -- gzip {}");
	return check_options_have_no_mark(spec, err) && check_each_line_gets_a_job(spec, err);
}

static char **
read_nul_terminated(const char *path, GError **err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	FILE *file = is_stdin ? stdin : fopen(path, "re");
	g_autoptr(GStrvBuilder) items = g_strv_builder_new();
	char *item = NULL;
	size_t room = 0;

	while (file && getdelim(&item, &room, '\0', file) >= 0)
		g_strv_builder_add(items, item);

	int error = !file || ferror(file) ? errno : 0;

	free(item);
	if (file && !is_stdin)
		fclose(file);
	if (error == 0)
		return g_strv_builder_end(items);
	fail(err, ERR_INVALID, "cannot read %s: %s", is_stdin ? "standard input" : path,
	    g_strerror(error));
	return NULL;
}

char **
each_read(const char *path, bool by_nul, GError **err)
{
	g_autoptr(GError) why = NULL;

	if (by_nul)
		return read_nul_terminated(path, err);

	char **lines = text_read_lines(path, &why);

	if (!lines)
		fail(err, why->code, "%s%s", why->message,
		    strstr(why->message, "a NUL byte") ? ", or give -0 if NULs end its items" : "");
	return lines;
}

json_t *
each_spec(const json_t *spec, const char *item)
{
	const json_t *pattern = json_object_get(spec, "argv");
	json_t *copy = json_copy((json_t *)spec), *argv = json_array();

	for (size_t i = 0; i < json_array_size(pattern); i++) {
		g_autoptr(GString) word = g_string_new(word_at(pattern, i));

		g_string_replace(word, MARK, item, 0);
		json_array_append_new(argv, value_bytes(word->str, word->len));
	}
	json_object_set_new(copy, "argv", argv);
	return copy;
}
