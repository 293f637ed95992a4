#include "supervisord/jobs/lock_path.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

char *
lock_path_resolve(const char *path)
{
	char *real = realpath(path, NULL);

	if (real || errno != ENOENT)
		return real;

	g_autofree char *trimmed = g_strdup(path);

	for (size_t n = strlen(trimmed); n > 1 && trimmed[n - 1] == '/'; n--)
		trimmed[n - 1] = '\0';

	g_autofree char *above = g_path_get_dirname(trimmed), *last = g_path_get_basename(trimmed);
	g_autofree char *base = lock_path_resolve(above), *target = g_file_read_link(trimmed, NULL);

	if (!base)
		return NULL;
	if (!target)
		return g_canonicalize_filename(last, base);

	g_autofree char *followed =
	    g_build_filename(g_path_is_absolute(target) ? "/" : base, target, NULL);

	return lock_path_resolve(followed);
}
