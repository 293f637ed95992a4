#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/sd_notify.h"

void
systemd_notify(const char *state)
{
	const char *path = g_getenv("NOTIFY_SOCKET");
	struct sockaddr_un addr = { .sun_family = AF_UNIX };

	if (!path || g_strlcpy(addr.sun_path, path, sizeof addr.sun_path) >= sizeof addr.sun_path)
		return;
	if (*path == '@')
		addr.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	sendto(fd, state, strlen(state), 0, (struct sockaddr *)&addr,
	    offsetof(struct sockaddr_un, sun_path) + strlen(path));
	close(fd);
}

static void
on_watchdog(evutil_socket_t fd, short what, void *arg)
{
	systemd_notify("WATCHDOG=1");
}

struct event *
systemd_notify_watchdog(struct event_base *base)
{
	const char *usec = g_getenv("WATCHDOG_USEC"), *pid = g_getenv("WATCHDOG_PID");
	int64_t limit = usec ? strtoll(usec, NULL, 10) / 1000 : 0;

	if (limit <= 0 || (pid && strtol(pid, NULL, 10) != getpid()))
		return NULL;

	struct event *timer = event_new(base, -1, EV_PERSIST, on_watchdog, NULL);

	timer_set(timer, MAX(limit / 3, 1));
	return timer;
}
