#include "lib/os/shell.h"

#include <glib.h>
#include <string.h>

#include "lib/base/text.h"

/* After one of these the shell may have more to do, or the last word may be a function's name. */
static const char *const needs_shell[] = { "!", ".", "{", "alias", "case", "command", "eval",
	"exec", "for", "if", "source", "trap", "until", "while", NULL };

/* The shell runs these itself. */
static const char *const builtins[] = { ":", "[", "cd", "echo", "exit", "export", "false", "hash",
	"kill", "printf", "pwd", "read", "readonly", "set", "shift", "test", "times", "true",
	"type", "ulimit", "umask", "unset", "wait", NULL };

/* What closes the quote or substitution that starts at s, when inside is the innermost open one. */
static char
closer_of(const char *s, char inside)
{
	if (inside == '\'' || inside == '`')
		return '\0';
	if (*s == '$' && (s[1] == '(' || s[1] == '{'))
		return s[1] == '(' ? ')' : '}';
	if (*s == '(' && inside == ')')
		return ')';
	return *s == '`' || (inside != '"' && strchr("'\"", *s)) ? *s : '\0';
}

/* Returns the end of the word at s: a blank, an operator or the end, outside all that nests. */
static const char *
end_of_word(const char *s)
{
	g_autoptr(GString) closers = g_string_new(NULL);

	for (; *s; s++) {
		char inside = closers->str[MAX(closers->len, 1) - 1], closer = closer_of(s, inside);

		if (s[1] &&
		    ((*s == '\\' && inside != '\'') ||
			(!inside && strchr("<>", *s) && s[1] == '&'))) {
			s++;
		} else if (*s == inside) {
			g_string_truncate(closers, closers->len - 1);
		} else if (closer) {
			g_string_append_c(closers, closer);
			s += *s == '$';
		} else if (!inside && strchr(" \t\n;&|()", *s)) {
			break;
		}
	}
	return s;
}

bool
shell_is_assignment(const char *word)
{
	size_t name = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");

	return name > 0 && !g_ascii_isdigit(*word) && word[name] == '=';
}

static bool
is_among(const char *const *words, const char *word)
{
	g_autofree char *name = g_strndup(word, end_of_word(word) - word);

	return text_index(words, name) >= 0;
}

/* Returns the last program of simple commands that are joined by ; or &&, and otherwise NULL. */
static const char *
find_last_program(const char *command)
{
	const char *program = NULL;
	bool separated = false;

	for (const char *s = command; *(s += strspn(s, " \t")) && *s != '#';) {
		const char *end = end_of_word(s);

		if (*s == ';' || g_str_has_prefix(s, "&&")) {
			s += *s == ';' ? 1 : 2;
			separated = true;
			continue;
		}
		if (separated)
			program = NULL;
		separated = false;
		if (!program && !shell_is_assignment(s))
			program = s;
		if (end == s || (program == s && is_among(needs_shell, s)))
			return NULL;
		s = end;
	}
	return program;
}

char *
shell_with_exec(const char *command)
{
	const char *program = find_last_program(command);

	if (!program || is_among(builtins, program))
		return g_strdup(command);
	return g_strdup_printf("%.*sexec %s", (int)(program - command), command, program);
}
