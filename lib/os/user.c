#include "lib/os/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"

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
	/* Changing the user makes root the owner of /proc/self, and this undoes that. */
	prctl(PR_SET_DUMPABLE, 1);
	g_setenv("HOME", user ? user->pw_dir : "/", true);
	if (user) {
		g_setenv("USER", user->pw_name, true);
		g_setenv("LOGNAME", user->pw_name, true);
	}
	return true;
}
