#include "ctl/import/crontab_advice.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ui/output.h"
#include "lib/base/mail.h"
#include "proto/schedule.h"

#define USER_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

static bool
is_command(const char *word, const char *search)
{
	static const char *const shell_words[] = { ".", "[", "case", "cd", "command", "eval",
		"exec", "export", "for", "if", "set", "source", "time", "trap", "ulimit", "umask",
		"until", "while", NULL };
	g_auto(GStrv) dirs = g_strsplit(search, ":", -1);

	for (char **dir = dirs; *dir != NULL; dir++) {
		g_autofree char *path = g_build_filename(*dir, word, NULL);

		if (access(path, X_OK) == 0)
			return true;
	}
	return text_index(shell_words, word) >= 0;
}

/* The user need not exist here, and some that do, such as mail and sync, are programs too. */
static bool
looks_like_a_user(const char *word, const char *next, const char *search)
{
	if (*next == '\0' || word[strspn(word, USER_CHARACTERS)] != '\0')
		return false;
	if (is_command(word, search))
		return *next == '/' && getpwnam(word) != NULL;
	return *next == '/' || is_command(next, search) || getpwnam(word) != NULL;
}

void
crontab_warn_of_users(const char *name, const json_t *entries)
{
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *entry = json_array_get(entries, i);
		const char *script = schedule_entry_script(entry);
		const char *rest = script + strcspn(script, " \t");
		g_autofree char *word = g_strndup(script, rest - script);

		rest += strspn(rest, " \t");

		g_autofree char *next = g_strndup(rest, strcspn(rest, " \t"));

		if (looks_like_a_user(word, next, get_str(json_object_get(entry, "env"), "PATH"))) {
			print_warning("%s: line %" PRId64 " runs a command called %s; if that is "
				      "its user, import the file again with --system-format",
			    name, get_int(entry, "line", 0), word);
			return;
		}
	}
}

static int
line_of_mailto(char *const *lines)
{
	for (int i = 0; lines[i] != NULL; i++)
		if (g_regex_match_simple("^\\s*MAILTO\\s*=\\s*[\"']?\\w", lines[i], G_REGEX_RAW, 0))
			return i + 1;
	return 0;
}

void
crontab_mail_owners(const char *name, char *const *lines, json_t *entries)
{
	g_autofree char *sendmail = mail_find_sendmail();
	int line = sendmail == NULL ? line_of_mailto(lines) : 0;
	json_t *entry;
	size_t i;

	if (line > 0)
		print_warning("%s:%d: MAILTO needs a sendmail, and there is none; install one, "
			      "such as msmtp-mta",
		    name, line);
	json_array_foreach (entries, i, entry) {
		const char *user = get_str(entry, "user");

		if (sendmail != NULL && !get_str(json_object_get(entry, "env"), "MAILTO"))
			set_str(entry, "mail_to", user != NULL ? user : g_get_user_name());
		if (get_str(entry, "mail_to") == NULL)
			json_object_del(entry, "mail_on");
	}
}
