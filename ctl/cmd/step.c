/*
 * The step command, which a job's script calls.  Every attempt runs the script from the top.  A
 * step that has succeeded is not run again: its recorded output is printed instead.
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

#include "ctl/common/in_job.h"
#include "ctl/ui/output.h"
#include "proto/job.h"

struct capture {
	GString *kept;
	bool truncated;
	bool echo;
};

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
	g_setenv(STEP_VARIABLE, ctl_operand(ctl, 0), true);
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
		print_result_warning(result);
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
	if (!identify_step(ctl, err))
		return false;

	g_autoptr(json_t) step = client_retry_forever(&ctl->client, "step", ctl->options, err);
	if (!step)
		return false;
	print_result_warning(step);
	return get_bool(step, "done") ? replay_output(ctl, step, err) : run_and_record(ctl, err);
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
