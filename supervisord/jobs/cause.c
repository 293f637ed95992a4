#include "supervisord/jobs/cause.h"

#include <string.h>

#define LINE_MAX_BYTES 1000
#define CAUSE_MAX_CHARACTERS 200

enum pattern {
	COLOUR,
	FRAME,
	URL,
	QUOTED,
	PATH,
	NUMBER,
	PATTERNS
};

static const char *const pattern_texts[PATTERNS] = {
	[COLOUR] = "\033\\[[0-9;?]*[A-Za-z]",
	/* What Java, Node and Ruby print after the exception. */
	[FRAME] =
	    "^(\\s+(at |from |\\.\\.\\. \\d+ more|(errno|code|syscall|path): )|Node\\.js v|}$)",
	[URL] = "\\b[a-z]+://[^\\s'\"]*[^\\s'\":,.)]",
	/* Several in a row are one word, as in 'it'\''s'. */
	[QUOTED] = "(?<!\\w)(\\$?'([^'\\\\]|\\\\.)*+'|\"([^\"\\\\]|\\\\.)*+\"|‘[^’]*+’|`[^'`]*+['`]"
		   "|\\\\')++",
	/* It starts as a path does, has two slashes, or ends as a file's name does. */
	[PATH] =
	    "(?<![\\w/.~-])((~|\\.\\.?)?/[^\\s:,;()\\]]++|[\\w.-]++/[\\w.-]++/[^\\s:,;()\\]]*+|"
	    "[\\w./-]*\\w\\.[a-z][a-z0-9]{1,3}(?![\\w(]|\\.\\w))",
	[NUMBER] =
	    "(?i)\\b0x[0-9a-f]+|\\b(?=[a-f]*\\d)[0-9a-f]{7,}(-[0-9a-f]{4,})*\\b|\\d+(\\.\\d+)*",
};

/* They are compiled on first use, and kept. */
static GRegex *
pattern(enum pattern which)
{
	static GRegex *compiled[PATTERNS];
	bool raw = which == COLOUR || which == FRAME; /* these see bytes that may not be UTF-8 */

	if (g_once_init_enter(&compiled[which]))
		g_once_init_leave(&compiled[which],
		    g_regex_new(pattern_texts[which], raw ? G_REGEX_RAW : 0, 0, NULL));
	return compiled[which];
}

static bool
is_line_end(char c)
{
	return c == '\n' || c == '\r' || c == '\0';
}

/* The last line that is neither blank nor part of a stack trace, or NULL. */
static char *
last_telling_line(const char *text, size_t length)
{
	for (size_t end = length, start; end > 0; end = start > 0 ? start - 1 : 0) {
		for (start = end; start > 0 && !is_line_end(text[start - 1]);)
			start--;

		g_autofree char *raw = g_strndup(text + start, MIN(end - start, LINE_MAX_BYTES));
		g_autofree char *line =
		    g_regex_replace_literal(pattern(COLOUR), raw, -1, 0, "", 0, NULL);

		if (line && !g_regex_match(pattern(FRAME), line, 0, NULL) && *g_strstrip(line))
			return g_steal_pointer(&line);
	}
	return NULL;
}

/* Any other error, such as a timeout, says more than what the job happened to print last. */
static char *
line_of_stderr(const struct failure *f)
{
	return g_str_has_prefix(f->error, "exited with code ") ?
	    last_telling_line(f->stderr_tail, f->stderr_length) :
	    NULL;
}

static char *
line_of_error(const char *error)
{
	char *exception =
	    g_str_has_prefix(error, "Traceback ") ? last_telling_line(error, strlen(error)) : NULL;

	return exception ? exception :
			   g_strndup(error, MIN(strcspn(error, "\r\n"), LINE_MAX_BYTES));
}

char *
failure_line(const struct failure *f)
{
	char *line = line_of_stderr(f);

	return line ? line : line_of_error(f->error);
}

/* No pattern can tell where a file's name with spaces ends, but the job's arguments can. */
static void
mask_arguments(GString *line, const json_t *argv)
{
	for (size_t i = 1; i < json_array_size(argv); i++) {
		const char *word = json_string_value(json_array_get(argv, i));
		const char *slash = word ? strrchr(word, '/') : NULL;

		if (!word || strlen(word) < 3 || !strpbrk(word, "/. "))
			continue;
		g_string_replace(line, word, "/PATH", 0);
		if (slash && strlen(slash) > 3 && strpbrk(slash, ". "))
			g_string_replace(line, slash + 1, "/PATH", 0);
	}
}

/* A quoted word that is no path, such as a key that is missing, is part of the cause. */
static gboolean
mask_quoted_path(const GMatchInfo *match, GString *out, void *arg)
{
	g_autofree char *word = g_match_info_fetch(match, 0);

	g_string_append(out, g_regex_match(pattern(PATH), word, 0, NULL) ? "PATH" : word);
	return false;
}

/* Replaces *text, unless the pattern ran into one of its limits. */
static void
keep_result(char **text, char *result)
{
	if (!result)
		return;
	g_free(*text);
	*text = result;
}

static char *
mask(const char *line, const json_t *argv)
{
	g_autoptr(GString) raw = g_string_new(line);

	mask_arguments(raw, argv);

	char *text = g_utf8_make_valid(raw->str, -1);

	keep_result(&text, g_regex_replace_literal(pattern(URL), text, -1, 0, "URL", 0, NULL));
	keep_result(&text,
	    g_regex_replace_eval(pattern(QUOTED), text, -1, 0, 0, mask_quoted_path, NULL, NULL));
	keep_result(&text, g_regex_replace_literal(pattern(PATH), text, -1, 0, "PATH", 0, NULL));
	keep_result(&text, g_regex_replace_literal(pattern(NUMBER), text, -1, 0, "N", 0, NULL));
	return text;
}

/* Cuts between words, unless that would lose most of the text. */
static void
shorten(char *text)
{
	if (g_utf8_strlen(text, -1) <= CAUSE_MAX_CHARACTERS)
		return;

	char *end = g_utf8_offset_to_pointer(text, CAUSE_MAX_CHARACTERS - strlen("..."));
	char *space = memrchr(text, ' ', end - text + 1);

	memcpy(space && space - text > end - space ? space : end, "...", sizeof "...");
}

char *
failure_cause(const struct failure *f)
{
	g_autofree char *printed = line_of_stderr(f), *said = line_of_error(f->error);
	char *cause = !printed && f->error_has_code ? g_utf8_make_valid(said, -1) :
						      mask(printed ? printed : said, f->argv);

	shorten(cause);
	return cause;
}
