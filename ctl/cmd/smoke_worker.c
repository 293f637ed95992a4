#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/cmd/smoke_worker.h"
#include "ctl/ui/output.h"
#include "proto/client_conn.h"
#include "proto/files/dir.h"

#define WORKERD "drover-workerd"
#define STOP_TIMEOUT (10 * SECOND)

/* Returns as fork(2) does.  The child has its own session, so Ctrl-C leaves it for us to stop. */
static pid_t
fork_worker(struct smoke_worker *w, GError **err)
{
	pid_t parent = getpid();

	fflush(stdout);
	signal(SIGCHLD, SIG_DFL);
	w->log = memfd_create("smoke", MFD_CLOEXEC);
	pid_t pid = w->log < 0 ? -1 : fork();

	if (pid < 0) {
		fail(err, ERR_INTERNAL, "cannot start a worker: %s", g_strerror(errno));
		if (w->log >= 0)
			close(w->log);
	} else if (pid > 0) {
		w->pid = pid;
	} else {
		setsid();
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent)
			_exit(1);
		dup2(w->log, STDOUT_FILENO);
		dup2(w->log, STDERR_FILENO);
	}
	return pid;
}

bool
smoke_worker_start(struct smoke_worker *w, const char *dir, const char *queue, GError **err)
{
	g_autofree char *bin = dir_of_programs();
	g_autofree char *path = g_build_filename(bin, WORKERD, NULL);
	pid_t pid = fork_worker(w, err);

	if (pid != 0)
		return pid > 0;
	execl(path, path, "--dir", dir, "--queue", queue, "--concurrency", "1",
	    "--allow-shell-jobs", NULL);
	dprintf(STDERR_FILENO, "cannot run %s: %s", path, g_strerror(errno));
	_exit(127);
}

/* Registers as a worker and sends heartbeats, but never reports that a job has ended. */
static void
run_wedged_worker(const char *dir, const char *queue, GError **err)
{
	g_autoptr(json_t) hello = json_pack("{si si s[s] s[] s[s] s[]}", "version", WORKER_VERSION,
	    "slots", 1, "queues", queue, "tasks", "kinds", "noop", "running");
	struct client_conn *conn = client_conn_open(dir, err);
	int64_t interval = SECOND, due = NO_DEADLINE;
	struct message msg = { 0 };
	int got = 0;

	if (conn)
		client_conn_request(conn, "worker.hello", hello, NULL);
	while (conn && !*err && (got = client_conn_receive(conn, &msg, due, err)) >= 0) {
		bool pinged = got > 0 && g_strcmp0(msg.method, "worker.ping") == 0;

		if (got > 0) {
			interval = get_int(msg.body, "heartbeat_ms", interval);
			if (msg.type == MESSAGE_REPLY && msg.id == 1)
				*err = g_steal_pointer(&msg.error);
			message_clear(&msg);
		}
		if (pinged || due == NO_DEADLINE || steady_now() >= due) {
			client_conn_request(conn, "worker.heartbeat", NULL, NULL);
			due = steady_now() + interval;
		}
	}
	client_conn_close(conn);
}

bool
smoke_worker_start_wedged(struct smoke_worker *w, const char *dir, const char *queue, GError **err)
{
	pid_t pid = fork_worker(w, err);
	GError *error = NULL;

	if (pid != 0)
		return pid > 0;
	closefrom(STDERR_FILENO + 1);
	run_wedged_worker(dir, queue, &error);
	dprintf(STDERR_FILENO, "%s", error ? error->message : "");
	_exit(0);
}

/* Returns true if the worker has exited, and then copies its output to message, if that is set. */
static bool
reap(struct smoke_worker *w, int options, char *message, size_t size)
{
	if (waitpid(w->pid, NULL, options) == 0)
		return false;
	if (message && pread(w->log, message, size - 1, 0) <= 0)
		g_strlcpy(message, "it gave no reason", size);
	close(w->log);
	w->pid = 0;
	return true;
}

bool
smoke_worker_check(struct smoke_worker *w, GError **err)
{
	char message[1024] = "";

	if (w->pid == 0 || !reap(w, WNOHANG, message, sizeof message))
		return true;
	return fail(err, ERR_INTERNAL, "the check's own worker exited: %s", g_strchomp(message));
}

void
smoke_worker_stop(struct smoke_worker *w, int signal)
{
	int64_t deadline = steady_now() + STOP_TIMEOUT;

	if (w->pid <= 0)
		return;
	kill(w->pid, signal);
	while (!reap(w, WNOHANG, NULL, 0)) {
		if (steady_now() >= deadline)
			kill(w->pid, SIGKILL);
		g_usleep(2000);
	}
}
