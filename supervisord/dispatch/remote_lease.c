#include "supervisord/dispatch/remote_lease.h"

#include <inttypes.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "supervisord/base/log.h"
#include "supervisord/jobs/local_host.h"

static int64_t noted;	/* the length that the file has, or 0 if there is no file */
static int64_t ends_at; /* steady */

static char *
file_path(void)
{
	return g_build_filename(local_host()->dir, "run", "remote-lease", NULL);
}

void
remote_lease_load(void)
{
	g_autofree char *path = file_path(), *text = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return;
	noted = CLAMP(g_ascii_strtoll(text, NULL, 10), 0, DURATION_MAX);
	ends_at = steady_now() + noted;
}

static void
write_file(void)
{
	g_autofree char *path = file_path(), *text = g_strdup_printf("%" PRId64 "\n", noted);
	g_autoptr(GError) err = NULL;

	if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, &err))
		log_warn("%s; stop remote workers before you shorten lease or unset rpc_listen",
		    err->message);
}

void
remote_lease_grant(int64_t ms)
{
	int64_t now = steady_now(), lease = local_host()->lease;

	ends_at = MAX(ends_at, now + ms);
	/* A longer lease stays in the file for as long as a worker may have it. */
	if (noted == lease || (noted > lease && ends_at > now + lease))
		return;
	noted = lease;
	write_file();
}

int64_t
remote_lease_end(void)
{
	return ends_at;
}

void
remote_lease_tick(void)
{
	if (ends_at == 0 || steady_now() < ends_at + SECOND)
		return;

	g_autofree char *path = file_path();

	unlink(path);
	noted = ends_at = 0;
}
