#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/os/include.h"

/* glob() gives its callback no argument of ours. */
static _Thread_local GError **search_error;

static int
on_search_error(const char *dir, int error)
{
	if (error == ENOENT || error == ENOTDIR)
		return 0;
	fail(search_error, ERR_INVALID, "cannot read %s: %s", dir, g_strerror(error));
	return 1;
}

/* The name of the base directory is no pattern, whatever characters it has. */
static char *
absolute_pattern(const char *pattern, const char *base)
{
	if (g_path_is_absolute(pattern))
		return g_strdup(pattern);

	g_autoptr(GString) escaped = g_string_new(NULL);

	for (const char *c = base; *c; c++)
		g_string_append_printf(escaped, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
	return g_build_filename(escaped->str, pattern, NULL);
}

static bool
add_file(GPtrArray *paths, const char *path, bool by_wildcard, GError **err)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return fail(err, ERR_INVALID, "cannot read %s: %s", path, g_strerror(errno));
	if (S_ISDIR(st.st_mode))
		return by_wildcard ||
		    fail(err, ERR_INVALID, "%s is a directory; write %s/*.conf", path, path);
	if (!S_ISREG(st.st_mode))
		return fail(err, ERR_INVALID, "%s is not a regular file", path);
	g_ptr_array_add(paths, g_strdup(path));
	return true;
}

static bool
add_matches(GPtrArray *paths, const char *pattern, GError **err)
{
	glob_t found = { 0 };

	search_error = err;

	int status = glob(pattern, 0, on_search_error, &found);
	bool ok = status == 0 || status == GLOB_NOMATCH;

	search_error = NULL;
	if (status == GLOB_NOSPACE)
		fail(err, ERR_INVALID, "%s matches too many files", pattern);
	for (size_t i = 0; ok && i < found.gl_pathc; i++)
		ok = add_file(paths, found.gl_pathv[i], true, err);
	globfree(&found);
	return ok;
}

GPtrArray *
include_find(const char *pattern, const char *base, GError **err)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	if (strpbrk(pattern, "*?[")) {
		g_autofree char *absolute = absolute_pattern(pattern, base);

		return add_matches(paths, absolute, err) ? g_steal_pointer(&paths) : NULL;
	}

	g_autofree char *path =
	    g_build_filename(g_path_is_absolute(pattern) ? "/" : base, pattern, NULL);

	return add_file(paths, path, false, err) ? g_steal_pointer(&paths) : NULL;
}

char *
include_directory(const char *pattern, const char *base)
{
	g_autofree char *fixed = g_strndup(pattern, strcspn(pattern, "*?["));
	g_autofree char *directory = g_path_get_dirname(fixed);

	return g_build_filename(g_path_is_absolute(pattern) ? "/" : base, directory, NULL);
}
