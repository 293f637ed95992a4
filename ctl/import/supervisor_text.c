#include "ctl/import/supervisor_text.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

#define BLANKS " \t\n"
#define QUOTES "'\""
#define WORD_CHARS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_/.+-():" PROCESS_NUM_MARKS

static bool
check_printable(const char *text, GError **err)
{
	g_autofree char *flat = g_strdelimit(g_strdup(text), BLANKS, ' ');
	g_autofree char *shown = text_escape(flat);

	return strcmp(flat, shown) == 0 ||
	    fail(err, ERR_INVALID, "it has a control character or is not UTF-8; save it as UTF-8");
}

static bool
append_number(GString *out, int64_t n, bool as_mark, const char *format, GError **err)
{
	bool padded = g_regex_match_simple("^0[1-7][di]$", format, 0, 0);
	int width = padded ? format[1] - '0' : 1;

	if (!padded && format[1])
		return fail(err, ERR_INVALID, "write a number's format as d, or as 02d to 07d");
	if (as_mark)
		g_string_append_c(out, (char)width);
	else
		g_string_append_printf(out, "%0*" PRId64, width, n);
	return true;
}

static bool
append_expansion(
    GString *out, const char *name, const char *format, const struct expansions *with, GError **err)
{
	const json_t *value = json_object_get(with->names, name);
	const char *variable = g_str_has_prefix(name, "ENV_") ? name + strlen("ENV_") : NULL;
	const char *text = value || !variable ? json_string_value(value) : g_getenv(variable);

	if (json_is_integer(value))
		return append_number(out, json_integer_value(value),
		    with->many && strcmp(name, "process_num") == 0, format, err);
	if (!text && variable)
		return fail(err, ERR_INVALID,
		    "%s is not set here; export it with the value that Supervisor has", variable);
	if (!text)
		return fail(
		    err, ERR_INVALID, "Supervisor has no %%(%s) here; correct the name", name);
	if (strcmp(format, "s") != 0)
		return fail(err, ERR_INVALID, "%s is text; write %%(%s)s", name, name);
	if (!value && with->inherited)
		set_bool(with->inherited, variable, true);
	g_string_append(out, text);
	return (variable && value) || check_printable(text, err);
}

/* Expands the "(NAME)FORMAT" at *at, and moves past it. */
static bool
expand_one(GString *out, const char **at, const struct expansions *with, GError **err)
{
	const char *close = **at == '(' ? strchr(*at, ')') : NULL;
	const char *type = close ? close + 1 + strspn(close + 1, G_CSET_DIGITS ".-") : "";

	if (!*type || !strchr("sdi", *type))
		return fail(err, ERR_INVALID,
		    "a %% starts an expansion such as %%(here)s; write %%%% for a percent sign");

	g_autofree char *name = g_strndup(*at + 1, close - *at - 1);
	g_autofree char *format = g_strndup(close + 1, type - close);

	*at = type + 1;
	return append_expansion(out, name, format, with, err);
}

char *
supervisor_expand(const char *text, const struct expansions *with, GError **err)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (!check_printable(text, err))
		return NULL;
	while (*text) {
		char c = *text++;

		if (c != '%')
			g_string_append_c(out, c);
		else if (*text == '%')
			g_string_append_c(out, *text++);
		else if (!expand_one(out, &text, with, err))
			return NULL;
	}
	return g_strdup(out->str);
}

static const char *
after_line(const char *s)
{
	s += strcspn(s, "\n");
	return s + (*s != '\0');
}

/* Reads a word, a quoted text or one other character, as Python's shlex does outside POSIX mode. */
static const char *
read_token(const char *s, GString *token)
{
	if (strchr(WORD_CHARS, *s)) {
		while (*s && strchr(WORD_CHARS QUOTES "#", *s)) {
			if (*s == '#')
				s = after_line(s);
			else
				g_string_append_c(token, *s++);
		}
		return s;
	}

	const char *last = strchr(QUOTES, *s) ? strchr(s + 1, *s) : g_utf8_next_char(s) - 1;

	if (last)
		g_string_append_len(token, s, last + 1 - s);
	return last ? last + 1 : NULL;
}

static GPtrArray *
split_tokens(const char *s, GError **err)
{
	g_autoptr(GPtrArray) tokens = g_ptr_array_new_with_free_func(g_free);

	while (*(s += strspn(s, BLANKS))) {
		g_autoptr(GString) token = g_string_new(NULL);

		s = *s == '#' ? after_line(s) : read_token(s, token);
		if (!s) {
			fail(err, ERR_INVALID,
			    "a quote is never closed; a ; or # after a blank "
			    "starts a comment, even between quotes");
			return NULL;
		}
		if (token->len > 0)
			g_ptr_array_add(tokens, g_strdup(token->str));
	}
	return g_steal_pointer(&tokens);
}

/* Supervisor strips every quote at either end, and not just the pair. */
static json_t *
without_quotes(const char *s)
{
	size_t length = strlen(s += strspn(s, QUOTES));

	while (length > 0 && strchr(QUOTES, s[length - 1]))
		length--;
	return value_bytes(s, length);
}

bool
supervisor_read_environment(const char *text, json_t *vars, GError **err)
{
	g_autoptr(GPtrArray) tokens = split_tokens(text, err);

	/* Supervisor does not look at the fourth token, which should be a comma. */
	for (guint i = 0; tokens && i < tokens->len; i += 4) {
		char **token = (char **)tokens->pdata + i;

		if (i + 3 > tokens->len || strcmp(token[1], "=") != 0 || strchr(token[0], '='))
			return fail(err, ERR_INVALID,
			    "write it as A=\"1\",B=\"2\", with quotes around each value");
		json_object_set_new(vars, token[0], without_quotes(token[2]));
	}
	return tokens != NULL;
}

/* Returns what follows the word, or NULL if it is unfinished.  g_shell_parse_argv() differs. */
static const char *
read_word(const char *s, GString *word)
{
	char quote = '\0';

	for (; *s && (quote || !strchr(BLANKS, *s)); s++) {
		if (*s == '\\' && !s[1])
			return NULL;
		if (*s == '\\' && (!quote || (quote == '"' && strchr("\"\\", s[1]))))
			g_string_append_c(word, *++s);
		else if (*s == quote)
			quote = '\0';
		else if (!quote && strchr(QUOTES, *s))
			quote = *s;
		else
			g_string_append_c(word, *s);
	}
	return quote ? NULL : s;
}

char **
supervisor_split_command(const char *text, GError **err)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	while (*(text += strspn(text, BLANKS))) {
		g_autoptr(GString) word = g_string_new(NULL);

		text = read_word(text, word);
		if (!text) {
			fail(err, ERR_INVALID,
			    "it ends in a \\ or an open quote; a ; or # after a "
			    "blank starts a comment, even between quotes");
			return NULL;
		}
		g_strv_builder_add(words, word->str);
	}
	return g_strv_builder_end(words);
}

static void
append_instance(GString *command, int width, int64_t first)
{
	g_autofree char *number = first ?
	    g_strdup_printf("$((DROVER_INSTANCE + %" PRId64 "))", first) :
	    g_strdup("${DROVER_INSTANCE}");

	if (width > 1)
		g_string_append_printf(command, "$(printf %%0%dd %s)", width, number);
	else
		g_string_append(command, number);
}

void
supervisor_append_word(GString *command, const char *word, int64_t first_number)
{
	if (!*word)
		g_string_append(command, "''");
	while (*word) {
		size_t length = strcspn(word, "\t\n" PROCESS_NUM_MARKS);
		g_autofree char *part = g_strndup(word, length);
		g_autofree char *quoted = text_shell_word(part);

		/* Our file cannot hold a newline, but the shell's IFS ends in one. */
		if (length > 0)
			g_string_append(command, quoted);
		else if (*word == '\n')
			g_string_append(command, "\"${IFS#??}\"");
		else if (*word == '\t')
			g_string_append(command, "\"$(printf '\\t')\"");
		else
			append_instance(command, *word, first_number);
		word += MAX(length, 1);
	}
}
