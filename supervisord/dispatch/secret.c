#include "supervisord/dispatch/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/dispatch/recovery.h"

static guchar key[32];
static bool key_is_loaded;

/* It is not flushed, because a crash of the machine also ends the attempts that depend on it. */
static void
load_key(void)
{
	g_autofree char *path = g_build_filename(supervisor.dir, "run", "attempt.key", NULL);
	static const guchar zeros[sizeof key];
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || read(fd, key, sizeof key) != sizeof key || !memcmp(key, zeros, sizeof key)) {
		if (getentropy(key, sizeof key) < 0)
			g_error("getentropy: %s", g_strerror(errno));
		if (fd < 0 || pwrite(fd, key, sizeof key, 0) != sizeof key)
			log_warn("cannot write %s: %s; jobs of other users could not call step or "
				 "gate after a restart",
			    path, g_strerror(errno));
	}
	if (fd >= 0)
		close(fd);
	key_is_loaded = true;
}

char *
secret_of_attempt(struct attempt_id id)
{
	g_autofree char *ids =
	    g_strdup_printf("%s %" PRId64 " %" PRId64, recovery_store_id(), id.job, id.number);

	if (!key_is_loaded)
		load_key();
	return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, sizeof key, ids, -1);
}

/* It takes as long wherever the two differ, so that the time gives nothing away. */
bool
secret_matches(const char *secret, struct attempt_id id)
{
	g_autofree char *right = secret_of_attempt(id);
	int difference = 0;

	if (strlen(secret) != strlen(right))
		return false;
	for (size_t i = 0; right[i]; i++)
		difference |= secret[i] ^ right[i];
	return difference == 0;
}
