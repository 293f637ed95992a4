#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "supervisord/config/config.h"
#include "supervisord/control/directory.h"

static const char *const our_folders[] = { "audit", "output", "run", NULL };

/*
 * Makes Drover's own files private.  Returns whether other folders are here too, as in /tmp or a
 * home, in which case the directory's own mode must be left alone.
 */
static bool
secure_entries(const char *dir)
{
	g_autoptr(GDir) entries = g_dir_open(dir, 0, NULL);
	bool shared = false;
	struct stat st;

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(dir, name, NULL);
		bool ours = g_str_has_prefix(name, "drover.") ||
		    g_str_has_prefix(name, OUTPUT_ASIDE_PREFIX) ||
		    text_index(our_folders, name) >= 0;

		if (lstat(path, &st) < 0 || !(S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)))
			continue;
		if (ours && (st.st_mode & 077))
			chmod(path, st.st_mode & 0700);
		shared |= !ours && S_ISDIR(st.st_mode);
	}
	return shared;
}

bool
directory_secure(const char *dir, gid_t group, bool for_all, GError **err)
{
	g_autofree char *socket = g_build_filename(dir, SOCKET_FILE, NULL);
	struct stat st = { 0 };

	/* Made here, so that they are private whatever a worker's umask. */
	for (const char *const *name = our_folders; *name; name++) {
		g_autofree char *path = g_build_filename(dir, *name, NULL);

		mkdir(path, 0700);
	}
	stat(dir, &st);

	mode_t mode = secure_entries(dir) || (st.st_mode & S_ISVTX) ? st.st_mode & 07777 : 0700;
	bool closed = !(mode & S_IXOTH);

	if (group != NO_GROUP &&
	    (chown(socket, -1, group) < 0 || (closed && chown(dir, -1, group) < 0)))
		return fail(err, ERR_INVALID,
		    "socket-group: cannot give the group %s: %s; the supervisor's user must own "
		    "the directory and be a member of the group",
		    socket, g_strerror(errno));
	if (for_all)
		mode |= S_IXGRP | S_IXOTH;
	chmod(socket, for_all ? 0666 : group == NO_GROUP ? 0600 : 0660);
	chmod(dir, group == NO_GROUP ? mode : mode | S_IXGRP);
	return true;
}
