#include "lib/os/root_path.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/error.h"

#define LINKS_MAX 40 /* as in the kernel */

/* The path is followed one name at a time, as the kernel does it. */
struct walk {
	char *dir;	    /* how far it has come; there are no links in this */
	GString *rest;	    /* what is still to follow */
	bool dir_is_shared; /* others can create entries in it, as in /tmp */
	int links;
};

static char *
next_name(GString *rest)
{
	g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));

	size_t length = strcspn(rest->str, "/");
	char *name = length > 0 ? g_strndup(rest->str, length) : NULL;

	g_string_erase(rest, 0, (gssize)length);
	return name;
}

static bool
fail_writable(const char *path, GError **err)
{
	return fail(err, ERR_INVALID, "%s can be written by its group or by others", path);
}

static bool
follow_link(struct walk *w, const char *path, GError **err)
{
	g_autofree char *target = g_file_read_link(path, NULL);

	if (!target || ++w->links > LINKS_MAX)
		return fail(err, ERR_INVALID, "the link %s cannot be followed", path);
	g_string_prepend(w->rest, target);
	if (*target == '/')
		w->dir[1] = '\0';
	return true;
}

static bool
enter(struct walk *w, const char *name, GError **err)
{
	g_autofree char *path = g_canonicalize_filename(name, w->dir);
	struct stat st;

	if (lstat(path, &st) < 0) {
		if (errno != ENOENT && errno != EACCES)
			return fail(
			    err, ERR_INVALID, "cannot look at %s: %s", path, g_strerror(errno));
		g_string_truncate(w->rest, 0);
		return true;
	}
	/* A file there may be a hard link that someone else made, but a directory cannot be. */
	if (w->dir_is_shared && !S_ISDIR(st.st_mode))
		return fail_writable(w->dir, err);
	if (st.st_uid != 0)
		return fail(
		    err, ERR_INVALID, "%s belongs to another user (uid %u)", path, st.st_uid);
	if (S_ISLNK(st.st_mode))
		return follow_link(w, path, err);
	w->dir_is_shared = st.st_mode & (S_IWGRP | S_IWOTH);
	if (w->dir_is_shared && !(S_ISDIR(st.st_mode) && (st.st_mode & S_ISVTX)))
		return fail_writable(path, err);
	g_free(w->dir);
	w->dir = g_steal_pointer(&path);
	return true;
}

bool
only_root_can_change(const char *path, GError **err)
{
	g_autoptr(GString) rest = g_string_new(path);
	struct walk w = { g_strdup("/"), rest };
	bool ok = enter(&w, "/", err);

	for (char *name; ok && (name = next_name(rest)); g_free(name))
		ok = enter(&w, name, err);
	if (ok && w.dir_is_shared)
		ok = fail_writable(w.dir, err);
	g_free(w.dir);
	return ok;
}
