#include "lib/os/shell.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/text.h"

/* Words that the shell acts on itself, and for which there is no program to exec. */
static const char *const shell_words[] = { "!", ".", ":", "{", "case", "cd", "command", "eval",
	"exec", "exit", "export", "for", "if", "read", "set", "trap", "ulimit", "umask", "until",
	"wait", "while", NULL };

/* Returns the end of the word at s: a blank, an operator or the end, outside quotes and $(...). */
static const char *
end_of_word(const char *s)
{
	char quote = '\0';

	for (int depth = 0; *s; s++) {
		if (*s == '\\' && quote != '\'' && s[1]) {
			s++;
		} else if (quote) {
			quote = *s == quote ? '\0' : quote;
		} else if (strchr("'\"`", *s)) {
			quote = *s;
		} else if (strchr("<>", *s) && s[1] == '&') {
			s++;
		} else if (*s == '$' && s[1] == '(') {
			depth++;
			s++;
		} else if (depth > 0) {
			depth += (*s == '(') - (*s == ')');
		} else if (strchr(" \t\n;&|()", *s)) {
			break;
		}
	}
	return s;
}

static bool
is_assignment(const char *word)
{
	size_t name = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");

	return name > 0 && word[name] == '=';
}

/* Returns where the program's name starts, or NULL if the command is not a simple one. */
static const char *
find_program(const char *command)
{
	const char *program = NULL;

	for (const char *s = command; *(s += strspn(s, " \t")) && *s != '#';) {
		const char *end = end_of_word(s);

		if (end == s)
			return NULL;
		if (!program && !is_assignment(s))
			program = s;
		s = end;
	}
	return program;
}

char *
shell_with_exec(const char *command)
{
	const char *program = find_program(command);
	g_autofree char *name = program ? g_strndup(program, end_of_word(program) - program) : NULL;

	if (!program || text_index(shell_words, name) >= 0)
		return g_strdup(command);
	return g_strdup_printf("%.*sexec %s", (int)(program - command), command, program);
}
