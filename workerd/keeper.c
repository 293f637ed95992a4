/*
 * A keeper is a small process that runs one command at a time for its worker.
 *
 * DESIGN
 *
 * A job may fork, start daemons and leave orphans.  A worker that ran several jobs itself could not
 * tell whose orphan a process was.  So each running command has a keeper, which is a subreaper and
 * leads a session: every process below it belongs to that one job.  A keeper is reused for later
 * jobs, so that a job does not pay for starting one.
 *
 * The worker sends job.run, as the supervisor wrote it, and perhaps job.stop {outcome, now}.  The
 * keeper answers each job.run with one job.done.  It has one thread and a poll(2) loop.  All its
 * signals are blocked, so only KILL and STOP affect it.
 *
 * A task with a user is not below the keeper.  The launcher starts it, and the keeper's signals go
 * through a root keeper (proto/launch.h).
 *
 * GUARANTEES
 *
 * - When job.done is sent, every process of the job has been killed and reaped.
 *   One that may not be signalled, as under sudo, is reported with job.unkillable and waited for.
 * - At its timeout, or on job.stop, the job gets TERM, and then KILL after its kill grace.
 * - When the lease runs out or the worker dies, the job gets KILL at once, because the supervisor
 *   may be about to run it again elsewhere.
 * - None of this needs the worker's help, and nor does capturing output.  It all goes on while the
 *   worker is stopped or stuck.
 *
 * --leave-running lifts the first of these.  If such a job ends by itself and leaves processes, the
 * keeper retires: it runs no more jobs, and only stays their parent (keeper_retire.h).
 *
 * If the keeper itself dies or hangs, the worker kills the job (command.c).  If both die, the
 * supervisor does, and finds the processes by the keeper's record (keeper_record.h).
 */
#include "workerd/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "proto/wire.h"
#include "workerd/child_result.h"
#include "workerd/environment.h"
#include "workerd/keeper_retire.h"
#include "workerd/lease.h"
#include "workerd/output.h"
#include "workerd/result.h"
#include "workerd/worker.h"

struct running_job {
	const struct job_run *job;
	struct child child;
	struct output output;
	bool child_exited;	   /* the job's first process has been reaped */
	bool stopping;		   /* we have begun to stop the job */
	enum outcome stop_outcome; /* while stopping: what to report */
	int64_t term_at, kill_at;  /* by steady_now(); INT64_MAX for never */
	int64_t paused_ms;	   /* lease_paused_ms() when term_at was set */
};

static struct {
	const char *dir;
	struct inbox inbox;
	bool worker_gone;
	int sigchld_fd; /* a signalfd for SIGCHLD */
	struct keeper_record record;
	int record_fd;
	bool retired;
	int leftover_pipes[STREAMS]; /* once it has retired */
} self;

/*
 * A failure, as on a full disk, is ignored.  The supervisor can still find the job's processes by
 * the DROVER_ variables in their environment.
 */
static void
write_record(void)
{
	if (self.record_fd < 0)
		self.record_fd = keeper_record_create(self.dir, getpid());
	self.record.written_at = steady_now();
	keeper_record_write(self.record_fd, &self.record);
}

/* Also makes the record again, if it was deleted. */
static void
renew_record(void)
{
	struct stat st;

	if (fstat(self.record_fd, &st) == 0 && st.st_nlink == 0) {
		close(self.record_fd);
		self.record_fd = -1;
	}
	write_record();
}

/*
 * Sends TERM, unless now is set, and sets the time for KILL.  The first call decides the outcome; a
 * later one can only bring KILL forward.
 */
static void
stop_job(struct running_job *r, enum outcome stop_outcome, bool now)
{
	int64_t grace = now ? 0 : r->job->kill_grace_ms;

	r->term_at = INT64_MAX;
	r->kill_at = MIN(r->kill_at, steady_now() + grace);
	if (r->stopping)
		return;
	r->stopping = true;
	r->stop_outcome = stop_outcome;
	if (!now)
		child_terminate(&r->child);
}

static void
read_from_worker(void)
{
	ssize_t n = inbox_read(&self.inbox, KEEPER_CHANNEL_FD);

	self.worker_gone = n == 0 || (n < 0 && errno != EINTR);
}

static void
handle_stop_messages(struct running_job *r)
{
	for (struct message msg; inbox_next(&self.inbox, &msg, NULL) > 0; message_clear(&msg))
		stop_job(r, get_int(msg.body, "outcome", OUTCOME_INTERRUPTED),
		    get_bool(msg.body, "now"));
}

/* Returns false if no child is left. */
static bool
reap_children(struct running_job *r)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	(void)!read(self.sigchld_fd, &info, sizeof info);
	while ((pid = proctree_reap(&status)) > 0) {
		if (pid == r->child.pid && !r->child_exited) {
			r->child_exited = true;
			r->child.status = status;
		}
	}
	return pid == 0;
}

/* Reads once from a pipe, and returns what read(2) did.  Closes the pipe at its end. */
static ssize_t
read_output(struct running_job *r, enum stream stream)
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

/*
 * Reads only what is in the pipe now, and closes it.  Waiting for its end could take for ever,
 * because the job may have passed the pipe to a process that is not below us.
 */
static void
read_remaining_output(struct running_job *r, enum stream stream)
{
	int left = 0;

	if (r->child.pipes[stream] < 0)
		return;
	ioctl(r->child.pipes[stream], FIONREAD, &left);
	while (left > 0 && r->child.pipes[stream] >= 0)
		left -= (int)read_output(r, stream);
	if (r->child.pipes[stream] >= 0)
		close(r->child.pipes[stream]);
}

/* The job's timeout does not count the time for which the machine was suspended. */
static void
discount_pause(struct running_job *r)
{
	int64_t paused_ms = lease_paused_ms();

	if (r->term_at != INT64_MAX)
		r->term_at += paused_ms - r->paused_ms;
	r->paused_ms = paused_ms;
}

/* Acts on the deadlines that have passed, and returns the milliseconds until the next one. */
static int
check_deadlines(struct running_job *r)
{
	int64_t now = steady_now();

	discount_pause(r);
	if (self.worker_gone || now >= lease_deadline())
		stop_job(r, OUTCOME_STALLED, true);
	if (now >= r->term_at)
		stop_job(r, OUTCOME_TIMED_OUT, false);
	if (now >= self.record.written_at + KEEPER_RECORD_PERIOD_MS)
		renew_record();

	int64_t next = MIN(MIN(r->term_at, r->kill_at), lease_deadline());

	return (int)MAX(
	    MIN(next, self.record.written_at + KEEPER_RECORD_PERIOD_MS) - steady_now(), 0);
}

/* Captures output and enforces deadlines, until it is time to kill whatever is left of the job. */
static void
wait_for_job(struct running_job *r)
{
	enum {
		SIGNALS = STREAMS,
		WORKER
	};
	const struct launched *launched = r->child.launched;

	for (;;) {
		handle_stop_messages(r);

		int wait_ms = check_deadlines(r);
		struct pollfd fds[] = {
			[STREAM_OUT] = { r->child.pipes[STREAM_OUT], POLLIN },
			[STREAM_ERR] = { r->child.pipes[STREAM_ERR], POLLIN },
			[SIGNALS] = { launched ? launched->fd : self.sigchld_fd, POLLIN },
			[WORKER] = { KEEPER_CHANNEL_FD, POLLIN },
		};

		if (steady_now() >= r->kill_at)
			return;
		lease_expect_wakeup(steady_now() + wait_ms);
		poll(fds, G_N_ELEMENTS(fds), wait_ms);
		for (enum stream stream = 0; stream < STREAMS; stream++)
			if (fds[stream].revents)
				read_output(r, stream);
		/* After TERM, the others keep their grace even if the first process exits. */
		if (fds[SIGNALS].revents &&
		    (launched || !reap_children(r) || (r->child_exited && !r->stopping)))
			return;
		if (fds[WORKER].revents)
			read_from_worker();
	}
}

static void
send_to_worker(const char *method, const json_t *body)
{
	g_autoptr(GString) out = g_string_new(NULL);

	wire_notification(out, method, body);
	for (size_t sent = 0; sent < out->len && !self.worker_gone;) {
		ssize_t n = send(KEEPER_CHANNEL_FD, out->str + sent, out->len - sent, MSG_NOSIGNAL);

		self.worker_gone = n < 0 && errno != EINTR;
		sent += MAX(n, 0);
	}
}

/* Captures output, lest the job block on it, until a child exits or it is time to look again. */
static void
wait_for_unkillable(struct running_job *r)
{
	int64_t until = steady_now() + KEEPER_RECORD_PERIOD_MS;

	write_record();
	for (int64_t now; (now = steady_now()) < until;) {
		struct pollfd fds[] = {
			[STREAM_OUT] = { r->child.pipes[STREAM_OUT], POLLIN },
			[STREAM_ERR] = { r->child.pipes[STREAM_ERR], POLLIN },
			[STREAMS] = { self.sigchld_fd, POLLIN },
		};

		poll(fds, G_N_ELEMENTS(fds), (int)(until - now));
		for (enum stream stream = 0; stream < STREAMS; stream++)
			if (fds[stream].revents)
				read_output(r, stream);
		if (fds[STREAMS].revents)
			break;
	}
	reap_children(r);
}

static void
kill_remaining_processes(struct running_job *r)
{
	if (!r->child_exited) {
		proctree_signal_group(r->child.pid, SIGKILL);
		kill(r->child.pid, SIGKILL);
		/* Do not wait for it yet: it may be unable to die until the others have. */
		r->child.status = W_EXITCODE(0, SIGKILL);
	}
	for (pid_t pid, told = 0; (pid = proctree_try_kill_and_reap()); told = pid) {
		g_autoptr(json_t) body = json_pack("{si}", "pid", (int)pid);

		if (pid != told)
			send_to_worker("job.unkillable", body);
		wait_for_unkillable(r);
	}
}

/* Retires if the job may leave processes running, and has. */
static bool
retire_if_needed(struct running_job *r)
{
	if (!get_bool(r->job->message, "leave_running") || r->stopping ||
	    !keeper_has_leftovers(r->child.pipes))
		return false;
	keeper_retire();
	for (enum stream stream = 0; stream < STREAMS; stream++)
		self.leftover_pipes[stream] = dup(r->child.pipes[stream]);
	return true;
}

/* Runs one attempt to its end, and returns the result. */
static json_t *
run_job(const struct job_run *job)
{
	int64_t started_at = steady_now();
	struct running_job r = {
		.job = job,
		.term_at = job->timeout_ms > 0 ? started_at + job->timeout_ms : INT64_MAX,
		.kill_at = INT64_MAX,
		.paused_ms = lease_paused_ms(),
	};

	if (lease_expired())
		return result_lease_expired();
	self.record.job = job->id;
	self.record.attempt = job->attempt;
	write_record();

	json_t *result = child_start(&r.child, job);

	if (result)
		return result;
	output_open(&r.output, self.dir, job);
	wait_for_job(&r);
	lease_expect_wakeup(0);
	if (job->run_as) {
		result = child_end_launched(&r.child);
		/* Then a stop came too late, and has ended nothing. */
		if (r.child.launched->report.left_running)
			r.stopping = false;
	}
	self.retired = retire_if_needed(&r);
	if (!job->run_as && !self.retired)
		kill_remaining_processes(&r);
	child_finish(&r.child);
	for (enum stream stream = 0; stream < STREAMS; stream++)
		read_remaining_output(&r, stream);

	if (!result)
		result = r.stopping ? result_stopped(r.stop_outcome, job) :
				      child_result(&r.child, &r.output);
	if (WIFEXITED(r.child.status))
		set_int(result, "exit_code", WEXITSTATUS(r.child.status));
	else
		set_int(result, "signal", WTERMSIG(r.child.status));
	set_int(result, "duration_ms", steady_now() - started_at);
	if (job->run_as)
		set_str(result, "run_as", job->run_as);
	set_int(result, "cpu_ms", r.child.usage.cpu_ms);
	set_int(result, "peak_memory", r.child.usage.peak_memory);
	if (self.retired)
		set_bool(result, "retired", true);
	output_close(&r.output, result);
	return result;
}

/* Returns false, with errno set, on failure. */
static bool
keeper_init(const char *dir)
{
	struct proc me;
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	self.dir = dir;
	self.record_fd = -1;
	self.sigchld_fd = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
	prctl(PR_SET_NAME, KEEPER_NAME);
	/* If we are stopped when the worker dies, we must wake up to kill the job. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	if (self.sigchld_fd < 0 || !proctree_contain() || !lease_attach(KEEPER_LEASE_FD) ||
	    fcntl(KEEPER_CHANNEL_FD, F_SETFD, FD_CLOEXEC) != 0 || chdir("/") != 0 ||
	    !proc_read(getpid(), &me))
		return false;
	close(KEEPER_LEASE_FD);
	self.record.start = me.start;
	self.record.dir = dir_identity(dir);
	environment_init(dir);
	return true;
}

int
keeper_main(const char *dir)
{
	if (!keeper_init(dir)) {
		worker_log("a keeper cannot start: %s", g_strerror(errno));
		return EXIT_FAILURE;
	}
	while (!self.worker_gone && !self.retired) {
		struct message msg;
		int got = inbox_next(&self.inbox, &msg, NULL);

		if (got < 0)
			break;
		if (got == 0) {
			read_from_worker();
		} else if (g_strcmp0(msg.method, "job.run") == 0) {
			/* Any other message is a job.stop for a job that has ended already. */
			struct job_run job = job_run_parse(msg.body);
			g_autoptr(json_t) result = run_job(&job);

			send_to_worker("job.done", result);
			job_run_clear(&job);
		}
		message_clear(&msg);
	}
	keeper_record_remove(dir, getpid());
	inbox_clear(&self.inbox);
	environment_free();
	if (self.retired)
		keeper_outlast_leftovers(self.leftover_pipes, self.sigchld_fd);
	return EXIT_SUCCESS;
}
