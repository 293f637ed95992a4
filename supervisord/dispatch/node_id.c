#include "supervisord/dispatch/node_id.h"

#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

static char *seed;

bool
node_id_save(const char *dir, GError **err)
{
	g_autofree char *path = g_build_filename(dir, "node", NULL);

	return !seed || access(path, F_OK) == 0 ||
	    g_file_set_contents_full(path, seed, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, err);
}

char *
node_id(const char *dir, GError **err)
{
	g_autofree char *path = g_build_filename(dir, "node", NULL);
	g_autofree char *machine = NULL;
	struct stat st = { 0 };

	if (!g_file_get_contents(path, &seed, NULL, NULL)) {
		seed = g_uuid_string_random();
		unlink(path);
		if (!node_id_save(dir, err))
			return NULL;
	}
	g_file_get_contents("/etc/machine-id", &machine, NULL, NULL);
	stat(dir, &st);

	g_autofree char *all =
	    g_strdup_printf("%s %s %ju", seed, machine ? machine : "", (uintmax_t)st.st_ino);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1);

	return g_strndup(digest, 16);
}
