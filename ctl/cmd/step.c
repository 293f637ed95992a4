/*
 * The step and gate commands, which a job's script calls.  Every attempt runs the script from the
 * top.  A step that has succeeded is not run again: its recorded output is printed instead.  A gate
 * ends the attempt, unless it has been approved.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/ui/output.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "proto/job.h"
#include "proto/requests.h"

struct capture {
	GString *kept;
	bool truncated;
	bool echo;
};

/* Adds the keys that name this attempt, and the step or gate, to the options. */
static bool
identify_attempt(struct ctl *ctl, GError **err)
{
	static const char *const keys[][2] = {
		{ "id", "DROVER_JOB_ID" },
		{ "attempt", "DROVER_ATTEMPT" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const struct field *f = field_by_key(FIELD_TABLES(attempt_fields), keys[i][0]);
		const char *value = g_getenv(keys[i][1]);

		if (!value || !field_parse(f, value, NULL, ctl->options, NULL))
			return fail(err, ERR_INVALID,
			    "%s works only inside a job, where %s is set to a number; submit the "
			    "script that calls it",
			    ctl->command->name, keys[i][1]);
	}
	return ctl_parse_operand(ctl, attempt_fields, "name", err);
}

/* Copies output to stdout.  Errors only stop the copying, so that the step is still recorded. */
static void
echo(struct capture *capture, const char *data, size_t len)
{
	while (capture->echo && len > 0) {
		ssize_t n = write(STDOUT_FILENO, data, len);

		if (n < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, -1);
		else if (n < 0 && errno != EINTR)
			capture->echo = false;
		data += MAX(n, 0);
		len -= (size_t)MAX(n, 0);
	}
}

static ssize_t
copy_some(struct capture *capture, int fd)
{
	char buf[65536];
	ssize_t n = read(fd, buf, sizeof buf);
	size_t len = (size_t)MAX(n, 0), room = STEP_OUTPUT_MAX - capture->kept->len;

	g_string_append_len(capture->kept, buf, (gssize)MIN(len, room));
	capture->truncated |= len > room;
	echo(capture, buf, len);
	return n;
}

/* Copies until the program exits, since a background child could keep the pipe open for ever. */
static void
copy_output(struct capture *capture, int fd, pid_t pid)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0), left = 0;
	struct pollfd watch[] = { { fd, POLLIN }, { pidfd, POLLIN } };

	while (!watch[1].revents) {
		if (poll(watch, 2, -1) > 0 && watch[0].revents && copy_some(capture, fd) <= 0)
			break;
	}
	ioctl(fd, FIONREAD, &left);
	for (ssize_t n = 1; left > 0 && n > 0; left -= (int)n)
		n = copy_some(capture, fd);
	if (pidfd >= 0)
		close(pidfd);
}

/* Leaves the program's status, as a shell would give it, in ctl->status. */
static bool
run_program(struct ctl *ctl, struct capture *capture, GError **err)
{
	posix_spawn_file_actions_t actions;
	int fds[2], status = 0;
	pid_t pid;

	if (pipe2(fds, O_CLOEXEC) < 0)
		return fail(err, ERR_INTERNAL, "cannot make a pipe: %s", g_strerror(errno));
	signal(SIGCHLD, SIG_DFL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fds[1], STDOUT_FILENO);
	int error = posix_spawnp(&pid, ctl->program[0], &actions, NULL, ctl->program, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(fds[1]);

	if (error == 0) {
		signal(SIGPIPE, SIG_IGN);
		copy_output(capture, fds[0], pid);
		waitpid(pid, &status, 0);
		ctl->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	close(fds[0]);
	if (error == 0)
		return true;
	ctl->status = error == ENOENT ? 127 : 126;
	return fail(err, ERR_INVALID, "step %s: cannot run %s: %s", ctl_operand(ctl, 0),
	    ctl->program[0], g_strerror(error));
}

static void
print_step_json(const struct ctl *ctl, bool replayed, json_t *output, bool truncated)
{
	g_autoptr(json_t) value =
	    json_pack("{ss sb si sO? sb}", "name", ctl_operand(ctl, 0), "replayed", replayed,
		"exit_code", ctl->status, "stdout", output, "truncated", truncated);

	print_json(value);
}

static bool
replay_output(struct ctl *ctl, const json_t *step, GError **err)
{
	json_t *output = json_object_get(step, "stdout");

	if (get_bool(step, "truncated")) {
		g_autofree char *self = ctl_command_prefix(ctl);

		return fail(err, ERR_TOO_LARGE,
		    "step %s is done, but printed more than the 1 MiB that can be replayed; have "
		    "it write to a file, and start over with: %s retry --fresh %" PRId64,
		    ctl_operand(ctl, 0), self, get_int(ctl->options, "id", 0));
	}
	if (ctl->json)
		print_step_json(ctl, true, output, false);
	else if (json_is_string(output))
		fwrite(json_string_value(output), 1, json_string_length(output), stdout);
	return true;
}

static bool
run_and_record(struct ctl *ctl, GError **err)
{
	g_autoptr(GString) kept = g_string_new(NULL);
	struct capture capture = { kept, .echo = !ctl->json };

	/* The program may run for hours; no connection is held meanwhile. */
	client_disconnect(&ctl->client);
	if (!run_program(ctl, &capture, err))
		return false;

	g_autoptr(json_t) output = value_bytes(kept->str, kept->len);
	if (ctl->status == 0) {
		if (!capture.truncated)
			json_object_set(ctl->options, "stdout", output);
		set_bool(ctl->options, "truncated", capture.truncated);

		g_autoptr(json_t) result =
		    client_retry_forever(&ctl->client, "step.done", ctl->options, err);
		if (!result)
			return false;
	}
	if (ctl->json)
		print_step_json(ctl, false, output, capture.truncated);
	return true;
}

static bool
run_step(struct ctl *ctl, GError **err)
{
	if (!ctl->program)
		return ctl_usage_error(ctl, err, "a step needs a program, after \"--\"");
	if (!identify_attempt(ctl, err))
		return false;

	g_autoptr(json_t) step = client_retry_forever(&ctl->client, "step", ctl->options, err);
	if (!step)
		return false;
	return get_bool(step, "done") ? replay_output(ctl, step, err) : run_and_record(ctl, err);
}

static void
show_approval(struct ctl *ctl, const json_t *result)
{
	const char *text = get_str(result, "message");

	/* It is data for the script, so it is not escaped. */
	if (text && *text)
		puts(text);
}

/* Whether the session holds only this process and the keeper that leads it. */
static bool
is_last_process_of_job(void)
{
	g_autoptr(GArray) all = proc_list();
	pid_t self = getpid(), session = getsid(0);
	bool has_keeper = false;

	for (guint i = 0; all && i < all->len; i++) {
		const struct proc *p = &g_array_index(all, struct proc, i);

		if (p->pid == session && g_str_equal(p->name, KEEPER_NAME))
			has_keeper = true;
		else if (p->session == session && p->pid != self && !p->dead)
			return false;
	}
	return has_keeper;
}

/*
 * Blocks at a gate that is not approved, while the worker ends the attempt.  If we exited on TERM,
 * a script that traps TERM would continue past the gate.  So we exit only once every other process
 * of the job is gone; otherwise the worker's KILL ends us.
 */
static void
wait_to_be_killed(const sigset_t *term)
{
	while (sigwaitinfo(term, NULL) < 0)
		continue;
	proctree_wait_until(is_last_process_of_job);
	_exit(128 + SIGTERM);
}

static bool
run_gate(struct ctl *ctl, GError **err)
{
	sigset_t term;

	if (!identify_attempt(ctl, err))
		return false;
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);

	json_t *result = client_retry_forever(&ctl->client, "gate", ctl->options, err);
	if (result && !get_bool(result, "approved"))
		wait_to_be_killed(&term);
	return show_result(ctl, result, show_approval);
}

const struct command cmd_step = {
	.name = "step",
	.group = GROUP_WORKFLOWS,
	.summary = "in a job: run a program, unless the job already has",
	.usage = "NAME -- PROGRAM [ARG...]",
	.details = "It exits as the program does. Once that was 0, later attempts of the job get "
		   "the same stdout, and the program is not run.",
	.example = "version=$(droverctl step build -- ./build.sh)",
	.min_operands = 1,
	.max_operands = 1,
	.if_too_many = "a program and its arguments go after \"--\"",
	.takes_program = true,
	.run = run_step,
};

const struct command cmd_gate = {
	.name = "gate",
	.group = GROUP_WORKFLOWS,
	.summary = "in a job: go no further until someone approves",
	.usage = "NAME [-m QUESTION]",
	.details =
	    "The attempt ends here and the job is paused, keeping its lock. After \"approve\" "
	    "it runs again from the top, and this prints the approver's text and exits 0.",
	.example = "droverctl gate release -m 'Ship to production?'",
	.options = FIELD_TABLES(gate_fields),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_gate,
};
