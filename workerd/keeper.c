#include "workerd/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "proto/wire.h"
#include "workerd/environment.h"
#include "workerd/lease.h"
#include "workerd/output.h"
#include "workerd/result.h"
#include "workerd/spawn.h"
#include "workerd/worker.h"

enum {
	CHANNEL_FD = 3,
	LEASE_FD
};

struct run {
	json_t *job;
	struct child child;
	struct output output;
	bool exited; /* the first process has */
	bool ended;  /* by us, and then ending says why */
	enum outcome ending;
	int64_t term_at, kill_at;
};

static struct {
	const char *dir;
	struct inbox inbox;
	bool worker_gone;
	int signals;
	struct keeper_record record;
	int record_fd;
} self;

/* A fresh image, not a fork: it shares none of the worker's heap, threads or libcurl. */
static int
spawn_self(pid_t *pid, int channel)
{
	char *argv[] = { KEEPER_NAME, worker.dir, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attr;
	sigset_t all;

	/* sigfillset() leaves out glibc's own two signals, which jobs would then find ignored. */
	memset(&all, 0xff, sizeof all);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigdefault(&attr, &all);
	posix_spawnattr_setsigmask(&attr, &all);
	posix_spawnattr_setflags(
	    &attr, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	/* In this order, since the lease was the worker's first descriptor. */
	posix_spawn_file_actions_adddup2(&files, lease_descriptor(), LEASE_FD);
	posix_spawn_file_actions_adddup2(&files, channel, CHANNEL_FD);
	posix_spawn_file_actions_addclosefrom_np(&files, LEASE_FD + 1);

	int error = posix_spawn(pid, "/proc/self/exe", &files, &attr, argv, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attr);
	return error;
}

pid_t
keeper_spawn(int *channel)
{
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
		return -1;

	int error = spawn_self(&pid, pair[1]);

	close(pair[1]);
	if (error != 0) {
		close(pair[0]);
		errno = error;
		return -1;
	}
	prlimit(pid, RLIMIT_NOFILE, &worker.job_files, NULL);
	*channel = pair[0];
	return pid;
}

/* On a full disk the job goes on without: the marker in its environment still tells. */
static void
write_record(void)
{
	if (self.record_fd < 0)
		self.record_fd = keeper_record_create(self.dir, getpid());
	self.record.written_at = steady_now();
	keeper_record_write(self.record_fd, &self.record);
}

/* The first reason is the one reported; a later one can only bring KILL nearer. */
static void
end(struct run *r, enum outcome ending, bool now)
{
	int64_t grace = now ? 0 : get_int(r->job, "kill_grace_ms", 0);

	r->term_at = INT64_MAX;
	r->kill_at = MIN(r->kill_at, steady_now() + grace);
	if (r->ended)
		return;
	r->ended = true;
	r->ending = ending;
	if (!now)
		proctree_terminate(r->child.pid);
}

static void
receive(void)
{
	ssize_t n = inbox_read(&self.inbox, CHANNEL_FD);

	self.worker_gone = n == 0 || (n < 0 && errno != EINTR);
}

static void
obey(struct run *r)
{
	for (struct message msg; inbox_next(&self.inbox, &msg, NULL) > 0; message_clear(&msg))
		end(r, get_int(msg.body, "ending", OUTCOME_INTERRUPTED), get_bool(msg.body, "now"));
}

/* False if no child is left. */
static bool
reap(struct run *r)
{
	struct signalfd_siginfo info;
	struct rusage usage;
	int status;
	pid_t pid;

	(void)!read(self.signals, &info, sizeof info);
	while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
		if (pid == r->child.pid && !r->exited) {
			r->exited = true;
			r->child.status = status;
			r->child.usage = usage;
		}
	}
	return pid == 0;
}

/* Takes one read's worth, and returns its length.  Closes the pipe at its end. */
static ssize_t
take_output(struct run *r, enum stream stream)
{
	char data[65536];
	ssize_t n = read(r->child.pipes[stream], data, sizeof data);

	if (n > 0) {
		output_add(&r->output, stream, data, n);
	} else {
		close(r->child.pipes[stream]);
		r->child.pipes[stream] = -1;
	}
	return n;
}

/* Only what is there now: the job may have passed its pipe to a process that is not ours. */
static void
take_last_output(struct run *r, enum stream stream)
{
	int left = 0;

	if (r->child.pipes[stream] < 0)
		return;
	ioctl(r->child.pipes[stream], FIONREAD, &left);
	while (left > 0 && r->child.pipes[stream] >= 0)
		left -= (int)take_output(r, stream);
	if (r->child.pipes[stream] >= 0)
		close(r->child.pipes[stream]);
}

/* Acts on the deadlines that have passed, and returns the time to the next. */
static int
keep_time(struct run *r)
{
	int64_t now = steady_now();

	if (self.worker_gone || now >= lease_deadline())
		end(r, OUTCOME_STALLED, true);
	if (now >= r->term_at)
		end(r, OUTCOME_TIMED_OUT, false);
	if (now >= self.record.written_at + KEEPER_RECORD_PERIOD_MS)
		write_record();

	int64_t next = MIN(MIN(r->term_at, r->kill_at), lease_deadline());

	return (int)MAX(
	    MIN(next, self.record.written_at + KEEPER_RECORD_PERIOD_MS) - steady_now(), 0);
}

/* Returns when all that is left of the job should be killed. */
static void
watch(struct run *r)
{
	enum {
		SIGNALS = STREAMS,
		WORKER
	};

	for (;;) {
		obey(r);

		int wait_ms = keep_time(r);
		struct pollfd fds[] = {
			[STREAM_OUT] = { r->child.pipes[STREAM_OUT], POLLIN },
			[STREAM_ERR] = { r->child.pipes[STREAM_ERR], POLLIN },
			[SIGNALS] = { self.signals, POLLIN },
			[WORKER] = { CHANNEL_FD, POLLIN },
		};

		if (steady_now() >= r->kill_at)
			return;
		poll(fds, G_N_ELEMENTS(fds), wait_ms);
		for (enum stream stream = 0; stream < STREAMS; stream++)
			if (fds[stream].revents)
				take_output(r, stream);
		/* After TERM, the first process's exit does not cut short the others' grace. */
		if (fds[SIGNALS].revents && (!reap(r) || (r->exited && !r->ended)))
			return;
		if (fds[WORKER].revents)
			receive();
	}
}

static void
kill_the_rest(struct run *r)
{
	if (!r->exited) {
		proctree_signal_group(r->child.pid, SIGKILL);
		kill(r->child.pid, SIGKILL);
		/* Not waited for here: it may be unable to die until the others have. */
		r->child.status = W_EXITCODE(0, SIGKILL);
	}
	proctree_kill_and_reap();
}

static json_t *
run_job(json_t *job)
{
	int64_t began = steady_now(), timeout = get_int(job, "timeout_ms", 0);
	struct run r = {
		.job = job,
		.term_at = timeout > 0 ? began + timeout : INT64_MAX,
		.kill_at = INT64_MAX,
	};

	if (lease_expired())
		return result_unstarted(OUTCOME_INTERRUPTED, "it came after the worker's lease");
	self.record.job = get_int(job, "id", 0);
	self.record.attempt = get_int(job, "attempt", 0);
	write_record();

	json_t *result = child_start(&r.child, job);

	if (result)
		return result;
	output_open(&r.output, self.dir, job);
	watch(&r);
	kill_the_rest(&r);
	for (enum stream stream = 0; stream < STREAMS; stream++)
		take_last_output(&r, stream);

	result = r.ended ? result_ended(r.ending, job) : child_result(&r.child, job, &r.output);
	if (WIFEXITED(r.child.status))
		set_int(result, "exit_code", WEXITSTATUS(r.child.status));
	else
		set_int(result, "signal", WTERMSIG(r.child.status));
	set_int(result, "duration_ms", steady_now() - began);
	output_close(&r.output, result);
	return result;
}

static void
report(const json_t *result)
{
	g_autoptr(GString) out = g_string_new(NULL);

	wire_notification(out, "job.done", result);
	for (size_t sent = 0; sent < out->len && !self.worker_gone;) {
		ssize_t n = send(CHANNEL_FD, out->str + sent, out->len - sent, MSG_NOSIGNAL);

		self.worker_gone = n < 0 && errno != EINTR;
		sent += MAX(n, 0);
	}
}

/* Every signal stays blocked, as the worker left it: only KILL ends a keeper. */
static bool
set_up(const char *dir)
{
	struct proc me;
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	self.dir = dir;
	self.record_fd = -1;
	self.signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
	prctl(PR_SET_NAME, KEEPER_NAME);
	/* If it is stopped when its worker dies, it still has a job to kill. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	if (self.signals < 0 || !proctree_contain() || !lease_attach(LEASE_FD) ||
	    fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC) != 0 || chdir("/") != 0 ||
	    !proc_read(getpid(), &me))
		return false;
	close(LEASE_FD);
	self.record.start = me.start;
	environment_init(dir);
	return true;
}

int
keeper_main(const char *dir)
{
	if (!set_up(dir)) {
		worker_log("a keeper cannot start: %s", g_strerror(errno));
		return EXIT_FAILURE;
	}
	while (!self.worker_gone) {
		struct message msg;
		int got = inbox_next(&self.inbox, &msg, NULL);

		if (got < 0)
			break;
		if (got == 0) {
			receive();
		} else if (g_strcmp0(msg.method, "job.run") == 0) { /* not a stop that came late */
			g_autoptr(json_t) result = run_job(msg.body);

			report(result);
		}
		message_clear(&msg);
	}
	keeper_record_remove(dir, getpid());
	inbox_clear(&self.inbox);
	environment_free();
	return EXIT_SUCCESS;
}
