#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/fd_limit.h"
#include "lib/os/spawn.h"

static mode_t original_umask;

struct spawn_progress {
	const struct spawn *how;
	const char *verb, *object; /* the step that the child is at, for the error message */
};

void
spawn_init(void)
{
	original_umask = umask(077);
	fd_limit_raise();
}

void
spawn_restore(void)
{
	umask(original_umask);
	setrlimit(RLIMIT_NOFILE, fd_limit_original());
}

/* posix_spawn(3) can set neither limits nor umask, and fork(2) costs more the larger we are. */
pid_t
spawn_vfork(void (*exec_child)(void *arg), void *arg)
{
	volatile int child_error = 0;

	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t pid = vfork(); /* NOLINT(bugprone-unsafe-functions) */

	if (pid == 0) {
		exec_child(arg);
		child_error = errno;
		_exit(127);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (pid < 0 || child_error == 0)
		return pid;
	waitpid(pid, NULL, 0);
	errno = child_error;
	return -1;
}

/* Runs in the child, and returns only on failure. */
static void
exec_in_new_session(void *arg)
{
	struct spawn_progress *progress = arg;
	const struct spawn *how = progress->how;
	sigset_t none;

	setsid();
	if (how->output) {
		dup2(how->output, STDOUT_FILENO);
		dup2(how->output, STDERR_FILENO);
	}
	close(STDIN_FILENO);
	if (how->input)
		dup2(how->input, STDIN_FILENO);
	closefrom(3);
	if (!how->input)
		open("/dev/null", O_RDONLY);
	spawn_restore();
	*progress = (struct spawn_progress){ how, "set the nice value of", how->argv[0] };
	if (how->nice && setpriority(PRIO_PROCESS, 0, *how->nice) < 0)
		return;
	*progress = (struct spawn_progress){ how, "change to", how->cwd };
	if (how->cwd && chdir(how->cwd) < 0)
		return;
	for (int sig = 1; sig < NSIG; sig++)
		sigaction(sig, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	*progress = (struct spawn_progress){ how, "run", how->argv[0] };
	execve(how->argv[0], how->argv, how->env);
}

pid_t
spawn(const struct spawn *how, GError **err)
{
	struct spawn_progress progress = { how };
	pid_t pid = spawn_vfork(exec_in_new_session, &progress);

	if (pid < 0 && !progress.verb)
		fail(err, ERR_INTERNAL, "cannot fork: %s", g_strerror(errno));
	else if (pid < 0)
		fail(err, ERR_INTERNAL, "cannot %s %s: %s", progress.verb, progress.object,
		    g_strerror(errno));
	return pid;
}

char *
wait_status_text(int status)
{
	if (!WIFSIGNALED(status))
		return g_strdup_printf("exited with code %d", WEXITSTATUS(status));
	if (!sigabbrev_np(WTERMSIG(status)))
		return g_strdup_printf("was killed by signal %d", WTERMSIG(status));
	return g_strdup_printf("was killed by SIG%s", sigabbrev_np(WTERMSIG(status)));
}
