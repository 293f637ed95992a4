#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "proto/files/dir.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/control/connection.h"
#include "supervisord/control/listener.h"

#define CLIENTS_MAX 16384
#define RESERVED_FDS 64 /* descriptors for the store, the audit log, /proc and workers' pidfds */
#define ACCEPT_RETRY 50 /* milliseconds */
#define ACCEPT_BURST 64 /* clients accepted in one turn of the loop */

static struct event *acceptable, *retry;
static unsigned clients_max;

int
listener_bind(const char *dir, bool for_all, GError **err)
{
	g_autofree char *path = g_build_filename(dir, SOCKET_FILE, NULL);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	unlink(path);

	/* Jobs of other users may be trying to connect, and give up if they are ever denied. */
	mode_t mask = umask(for_all ? 0111 : 0177);
	bool bound = fd >= 0 && dir_bind(fd, dir) == 0;

	umask(mask);
	if (bound && listen(fd, SOMAXCONN) == 0)
		return fd;
	fail(err, ERR_INTERNAL, "cannot listen on %s: %s", path, g_strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

/*
 * The socket stays readable while clients queue, so watching it with no room for them would spin.
 */
static void
pause_accepting(void)
{
	static int64_t quiet_until;

	if (steady_now() >= quiet_until) {
		log_warn("%u clients are connected, and no descriptor is left for more; new ones "
			 "wait, and idle ones are closed; raise ulimit -n",
		    supervisor.clients);
		quiet_until = steady_now() + MINUTE;
	}
	event_del(acceptable);
	timer_set(retry, ACCEPT_RETRY);
}

static void
on_retry(evutil_socket_t fd, short what, void *arg)
{
	event_add(acceptable, NULL);
}

static void
on_acceptable(evutil_socket_t listening, short what, void *arg)
{
	/* Only one client is known to be waiting, so at most one is evicted to make room. */
	if (supervisor.clients >= clients_max && !connection_evict()) {
		pause_accepting();
		return;
	}
	for (int i = 0; i < ACCEPT_BURST && acceptable && supervisor.clients < clients_max; i++) {
		int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			connection_open(fd);
			continue;
		}
		if (errno != EAGAIN && errno != ECONNABORTED && i == 0 && !connection_evict())
			pause_accepting();
		return;
	}
}

void
listener_start(struct event_base *base, int fd)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	clients_max = MIN(files.rlim_cur - MIN(RESERVED_FDS, files.rlim_cur / 2), CLIENTS_MAX);
	acceptable = event_new(base, fd, EV_READ | EV_PERSIST, on_acceptable, NULL);
	retry = evtimer_new(base, on_retry, NULL);
	event_add(acceptable, NULL);
}

bool
listener_rebind(const char *dir, int fd, GError **err)
{
	int fresh = listener_bind(dir, false, err);

	if (fresh < 0)
		return false;
	if (acceptable) {
		on_acceptable(fd, EV_READ, NULL);
		event_del(acceptable);
	}
	dup3(fresh, fd, O_CLOEXEC);
	close(fresh);
	if (acceptable)
		event_add(acceptable, NULL);
	return true;
}

void
listener_stop(void)
{
	g_clear_pointer(&acceptable, event_free);
	g_clear_pointer(&retry, event_free);
}
