#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/spawn.h"

static mode_t given_umask;
static struct rlimit given_files;

/* The child writes it, in the memory that it shares with us until it execs. */
static volatile struct {
	const char *verb, *object;
	int error;
} failure;

void
spawn_init(void)
{
	given_umask = umask(077);
	getrlimit(RLIMIT_NOFILE, &given_files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ given_files.rlim_max, given_files.rlim_max });
}

void
spawn_restore(void)
{
	umask(given_umask);
	setrlimit(RLIMIT_NOFILE, &given_files);
}

G_NORETURN static void
give_up(const char *verb, const char *object)
{
	failure.error = errno;
	failure.verb = verb;
	failure.object = object;
	_exit(127);
}

G_NORETURN static void
become(const struct spawn *how)
{
	sigset_t none;

	setsid();
	if (how->output) {
		dup2(how->output, STDOUT_FILENO);
		dup2(how->output, STDERR_FILENO);
	}
	closefrom(3);
	close(STDIN_FILENO);
	open("/dev/null", O_RDONLY);
	spawn_restore();
	if (how->nice && setpriority(PRIO_PROCESS, 0, *how->nice) < 0)
		give_up("set the nice value of", how->argv[0]);
	if (how->cwd && chdir(how->cwd) < 0)
		give_up("change to", how->cwd);
	for (int sig = 1; sig < NSIG; sig++)
		sigaction(sig, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execve(how->argv[0], how->argv, how->env);
	give_up("run", how->argv[0]);
}

/* posix_spawn(3) can set neither limits nor umask, and fork(2) costs more the larger we are. */
pid_t
spawn(const struct spawn *how, GError **err)
{
	failure.error = 0;

	pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (pid == 0)
		become(how); /* NOLINT(clang-analyzer-unix.Vfork) */
	if (pid < 0) {
		fail(err, ERR_INTERNAL, "cannot fork: %s", g_strerror(errno));
	} else if (failure.error) {
		waitpid(pid, NULL, 0);
		fail(err, ERR_INTERNAL, "cannot %s %s: %s", failure.verb, failure.object,
		    g_strerror(failure.error));
		return -1;
	}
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
