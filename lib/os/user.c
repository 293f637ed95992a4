#include "lib/os/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"

/* A group's entry holds every member's name.  Little of this is ever touched. */
#define ENTRY_ROOM (1 << 20)

static void
finish_change(const char *name, const char *home)
{
	/* Changing the user makes root the owner of /proc/self, and this undoes that. */
	prctl(PR_SET_DUMPABLE, 1);
	g_setenv("HOME", home, true);
	if (name) {
		g_setenv("USER", name, true);
		g_setenv("LOGNAME", name, true);
	}
}

bool
become_owner_of(const char *dir, GError **err)
{
	struct stat st;

	if (geteuid() != 0 || stat(dir, &st) != 0 || st.st_uid == 0)
		return true;

	const struct passwd *user = getpwuid(st.st_uid);
	gid_t group = user ? user->pw_gid : st.st_gid;

	if ((user ? initgroups(user->pw_name, group) : setgroups(0, NULL)) != 0 ||
	    setgid(group) != 0 || setuid(st.st_uid) != 0)
		return fail(err, ERR_FORBIDDEN, "cannot become user %u, who owns %s: %s", st.st_uid,
		    dir, g_strerror(errno));
	finish_change(user ? user->pw_name : NULL, user ? user->pw_dir : "/");
	return true;
}

static bool
read_id(const char *text, guint64 *id)
{
	return g_ascii_string_to_unsigned(text, 10, 0, (uid_t)-2, id, NULL);
}

bool
group_find(const char *name, gid_t *gid)
{
	struct group entry, *found = NULL;
	g_autofree char *buf = g_malloc(ENTRY_ROOM);
	guint64 number = 0;

	getgrnam_r(name, &entry, buf, ENTRY_ROOM, &found);
	if (!found && !read_id(name, &number))
		return false;
	*gid = found ? found->gr_gid : number;
	return true;
}

bool
account_find(const char *text, struct account *account, GError **err)
{
	const char *colon = strchr(text, ':');
	g_autofree char *name = colon ? g_strndup(text, colon - text) : g_strdup(text);
	g_autofree char *buf = g_malloc(ENTRY_ROOM);
	struct passwd entry, *found = NULL;
	guint64 number;

	*account = (struct account){ 0 };
	getpwnam_r(name, &entry, buf, ENTRY_ROOM, &found);
	if (!found && read_id(name, &number))
		getpwuid_r(number, &entry, buf, ENTRY_ROOM, &found);
	if (!found)
		return fail(
		    err, ERR_INVALID, "there is no user \"%s\"; create it, or name another", name);
	if (colon && !group_find(colon + 1, &found->pw_gid))
		return fail(err, ERR_INVALID,
		    "there is no group \"%s\"; create it, or name another", colon + 1);
	*account = (struct account){ g_strdup(found->pw_name), g_strdup(found->pw_dir),
		found->pw_uid, found->pw_gid };
	return true;
}

void
account_clear(struct account *account)
{
	g_free(account->name);
	g_free(account->home);
}

bool
account_become(const struct account *account)
{
	return initgroups(account->name, account->gid) == 0 && setgid(account->gid) == 0 &&
	    setuid(account->uid) == 0;
}

bool
become_user(const struct account *account, GError **err)
{
	if (!account_become(account))
		return fail(
		    err, ERR_FORBIDDEN, "cannot become %s: %s", account->name, g_strerror(errno));
	finish_change(account->name, account->home);
	return true;
}
