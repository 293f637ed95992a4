#include "serviced/health.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/proctree.h"
#include "lib/os/spawn.h"
#include "serviced/child.h"
#include "serviced/keeper.h"
#include "serviced/probe.h"

/* Until it is ready, a service is checked often: after a fifth of the time that it has been up. */
#define FIRST_CHECKS_MIN 20
#define FIRST_CHECKS_MAX SECOND

#define CHECK_TIMEOUT_MIN (2 * SECOND)
#define CHECK_TIMEOUT_MAX (30 * SECOND)

static int notify_fd = -1;

static struct {
	pid_t pid; /* 0 while no check runs */
	int output;
	int started; /* see probe_run() */
	int64_t deadline;
	bool timed_out;
} probe;

static int64_t last_check_at; /* when it ended */
static bool has_passed;
static int64_t failures; /* in a row */
static char *last_failure;

void
health_reset(void)
{
	if (notify_fd >= 0)
		close(notify_fd);
	notify_fd = -1;
	last_check_at = failures = 0;
	has_passed = false;
	g_clear_pointer(&last_failure, g_free);
}

char *
health_open_notify(GError **err)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	socklen_t length = sizeof addr;

	/* Binding to no name has the kernel choose an abstract one. */
	notify_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (notify_fd < 0 ||
	    setsockopt(notify_fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(notify_fd, (struct sockaddr *)&addr, sizeof addr.sun_family) < 0 ||
	    getsockname(notify_fd, (struct sockaddr *)&addr, &length) < 0) {
		fail(err, ERR_INTERNAL, "cannot open a socket for notify: %s", g_strerror(errno));
		return NULL;
	}
	return g_strconcat("@", addr.sun_path + 1, NULL);
}

int
health_notify_fd(void)
{
	return notify_fd;
}

/* Anyone can send to an abstract socket, so a stranger's message must not count. */
static bool
is_from_service(struct msghdr *msg)
{
	const struct cmsghdr *header = CMSG_FIRSTHDR(msg);
	struct ucred sender;

	if (!header || header->cmsg_type != SCM_CREDENTIALS)
		return false;
	memcpy(&sender, CMSG_DATA(header), sizeof sender);
	if (keeper.launched && sender.uid != 0)
		return getsid(sender.pid) == keeper.launched->report.keeper ||
		    proc_has_uid(keeper.run.pid, sender.uid);
	return sender.uid == geteuid() || sender.uid == 0 || getsid(sender.pid) == getsid(0);
}

void
health_read_notify(void)
{
	char text[1024] = "";
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(struct ucred))];
	} control;
	struct iovec bytes = { text, sizeof text - 1 };
	struct msghdr msg = { .msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof control };

	if (recvmsg(notify_fd, &msg, MSG_CMSG_CLOEXEC) <= 0 || !is_from_service(&msg))
		return;
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	has_passed |= g_strv_contains((const char *const *)lines, "READY=1");
}

static int64_t
check_timeout(void)
{
	return CLAMP(keeper.config->check_interval, CHECK_TIMEOUT_MIN, CHECK_TIMEOUT_MAX);
}

/* A check that cannot be started says nothing about the service, and is tried again later. */
static void
start_probe(void)
{
	int output = memfd_create("check", MFD_CLOEXEC);
	int started = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	pid_t pid = output >= 0 && started >= 0 ? child_fork(output, output) : -1;

	if (pid == 0)
		probe_run(started);
	if (pid < 0) {
		close(output);
		close(started);
		last_check_at = steady_now();
		return;
	}
	probe.pid = pid;
	probe.output = output;
	probe.started = started;
	probe.deadline = steady_now() + check_timeout();
	probe.timed_out = false;
}

/* The last line that the check printed, or else how it ended. */
static char *
describe_failure(int status)
{
	char text[300] = "";
	struct stat st = { 0 };

	if (probe.timed_out)
		return g_strdup_printf("no answer within %s", duration_text(check_timeout()).s);
	fstat(probe.output, &st);
	if (pread(probe.output, text, sizeof text - 1,
		MAX(st.st_size - (off_t)sizeof text + 1, 0)) <= 0 ||
	    !*g_strchomp(text)) {
		g_autofree char *end = wait_status_text(status);

		return g_strconcat("its check ", end, NULL);
	}
	const char *newline = strrchr(text, '\n');
	return g_utf8_make_valid(newline ? newline + 1 : text, -1);
}

void
health_reaped(pid_t pid, int status)
{
	if (pid != probe.pid)
		return;
	has_passed |= status == 0;
	/* The launcher is away whenever the supervisor is, and that is not the service's fault. */
	if (eventfd_read(probe.started, &(eventfd_t){ 0 }) == 0)
		failures = status == 0 ? 0 : failures + 1;
	if (status != 0) {
		g_free(last_failure);
		last_failure = describe_failure(status);
	}
	health_stop();
	last_check_at = steady_now();
}

void
health_stop(void)
{
	if (!probe.pid)
		return;
	proctree_signal_group(probe.pid, SIGKILL);
	close(probe.output);
	close(probe.started);
	probe.pid = 0;
}

/* Starts a check if one is due, and ends one that is overdue.  Returns when to look again. */
static int64_t
run_probes(int64_t now)
{
	const struct service_config *c = keeper.config;
	int64_t last = MAX(last_check_at, keeper.run.began);
	int64_t often = CLAMP((last - keeper.run.began) / 5, FIRST_CHECKS_MIN, FIRST_CHECKS_MAX);
	int64_t due = last +
	    (has_passed || keeper.run.ready ? c->check_interval : MIN(often, c->check_interval));

	if (!probe.pid && (c->probe == PROBE_NONE || c->probe == PROBE_NOTIFY))
		return NEVER;
	if (!probe.pid && now >= due)
		start_probe();
	if (!probe.pid)
		return MAX(due, now + FIRST_CHECKS_MIN);
	if (now >= probe.deadline && !probe.timed_out) {
		probe.timed_out = true;
		proctree_signal_group(probe.pid, SIGKILL);
	}
	return probe.timed_out ? NEVER : probe.deadline;
}

/*
 * A good check proves nothing about this process if another instance may have answered it, or if
 * it only connected to the socket that Drover itself holds.
 */
static bool
check_is_conclusive(const struct service_config *c)
{
	if (c->probe == PROBE_NONE || (c->probe == PROBE_TCP && c->listen->len > 0))
		return false;
	return c->probe == PROBE_NOTIFY || c->instances == 1 || strstr(c->check, "DROVER_INSTANCE");
}

static int64_t
await_readiness(int64_t now)
{
	const struct service_config *c = keeper.config;
	int64_t ready_at = keeper.run.began + (check_is_conclusive(c) ? 0 : c->ready_after);
	int64_t give_up_at = keeper.run.began + c->start_timeout;

	if (c->probe != PROBE_NONE && !has_passed) {
		if (now >= give_up_at)
			keeper_set_error("was not ready within %s (start_timeout): %s",
			    duration_text(c->start_timeout).s,
			    c->probe == PROBE_NOTIFY ? "it did not send READY=1" :
				last_failure	     ? last_failure :
						       "its check has not answered");
		return give_up_at;
	}
	if (now < ready_at)
		return ready_at;
	keeper.run.ready = keeper.run_changed = true;
	failures = 0;
	return NEVER;
}

int64_t
health_tick(void)
{
	int64_t now = steady_now();
	int64_t next = keeper.run.ready ? NEVER : await_readiness(now);

	if (keeper.run.ready && failures >= keeper.config->check_failures)
		keeper_set_error("failed %" PRId64 " check%s in a row: %s", failures,
		    plural(failures), last_failure);
	if (keeper.run.error)
		return now;
	int64_t next_probe = run_probes(now);
	return MIN(next, next_probe);
}
