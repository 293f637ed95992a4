#include "workerd/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "workerd/environment.h"
#include "workerd/result.h"

enum step {
	STEP_SET_UP,
	STEP_CHDIR,
	STEP_NICE,
	STEP_EXEC
};

/* All is made ready beforehand: the child borrows our memory, and may only make system calls. */
struct plan {
	const char **argv;
	char **env;
	const char *cwd;
	bool cwd_is_default;
	int fds[3];
	int64_t memory, cpu_seconds;
	bool renice;
	int nice;

	volatile enum step step; /* how far the child got */
	volatile int error;
};

static const char **
argv_of(const json_t *job)
{
	const json_t *list = json_object_get(job, "argv");
	const char *shell[] = { "/bin/sh", "-c", get_str(job, "shell"), NULL };

	if (shell[2])
		return g_memdup2(shell, sizeof shell);

	const char **argv = g_new0(const char *, json_array_size(list) + 1);

	for (size_t i = 0; i < json_array_size(list); i++)
		argv[i] = json_string_value(json_array_get(list, i));
	return argv;
}

/* A file in memory, not a pipe, so that a job that never reads it holds up nobody. */
static int
open_input(const json_t *job)
{
	const json_t *bytes = json_object_get(job, "stdin"),
		     *params = json_object_get(job, "params");

	if (!json_is_string(bytes) && (!params || json_is_null(params)))
		return open("/dev/null", O_RDONLY | O_CLOEXEC);

	g_autoptr(GString) text = g_string_new(NULL);
	int fd = memfd_create("stdin", MFD_CLOEXEC);

	if (json_is_string(bytes)) {
		g_string_append_len(
		    text, json_string_value(bytes), (gssize)json_string_length(bytes));
	} else {
		value_dump(text, params);
		g_string_append_c(text, '\n');
	}
	if (fd < 0 || pwrite(fd, text->str, text->len, 0) == (ssize_t)text->len)
		return fd;
	close(fd);
	errno = ENOSPC;
	return -1;
}

static bool
open_descriptors(struct plan *p, struct child *c, const json_t *job)
{
	if ((p->fds[0] = open_input(job)) < 0)
		return false;
	for (enum stream stream = 0; stream < STREAMS; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) != 0)
			return false;
		c->pipes[stream] = ends[0];
		p->fds[1 + stream] = ends[1];
	}
	return true;
}

static void
close_all(const int *fds, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

static void
lower_limit(int resource, rlim_t soft, rlim_t hard)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_cur = MIN(limit.rlim_cur, soft);
	limit.rlim_max = MIN(limit.rlim_max, hard);
	setrlimit(resource, &limit);
}

/* Returns only on failure, with errno. */
static void
become_job(struct plan *p)
{
	sigset_t none;

	/* A group of its own, so that the job's "kill 0" does not reach its keeper. */
	if (setpgid(0, 0) != 0)
		return;
	for (int fd = 0; fd < 3; fd++)
		if (dup2(p->fds[fd], fd) < 0)
			return;
	p->step = STEP_CHDIR;
	/* Accounts for daemons often have no home. */
	if (chdir(p->cwd) != 0 && !p->cwd_is_default)
		return;
	p->step = STEP_NICE;
	/* A job that asks to yield, under a worker that yields more already, has its wish. */
	if (p->renice && setpriority(PRIO_PROCESS, 0, p->nice) != 0 && p->nice < 0)
		return;
	/* Not RLIMIT_AS: Go, Java and Node reserve far more address space than they use. */
	if (p->memory > 0)
		lower_limit(RLIMIT_DATA, p->memory, p->memory);
	if (p->cpu_seconds > 0)
		lower_limit(RLIMIT_CPU, p->cpu_seconds, p->cpu_seconds + 1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	p->step = STEP_EXEC;
	execvp(p->argv[0], (char *const *)p->argv);
}

/* posix_spawn() sets no limits, and searches the caller's PATH. */
static pid_t
launch(struct plan *p)
{
	char **own_env = environ;

	environ = p->env;
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t pid = vfork();

	if (pid == 0) {
		become_job(p);
		p->error = errno;
		_exit(127);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	environ = own_env;
	if (pid < 0)
		p->error = errno;
	else if (p->error != 0)
		waitpid(pid, NULL, 0);
	return pid;
}

/* execvp() gives EACCES for a closed directory in PATH, as it does for a file that it may not run.
 */
static bool
is_missing(const struct plan *p)
{
	const char *search = g_environ_getenv(p->env, "PATH");

	if (p->error != EACCES || strchr(p->argv[0], '/') || !search)
		return p->error == ENOENT;

	g_auto(GStrv) dirs = g_strsplit(search, ":", -1);

	for (char **dir = dirs; *dir; dir++) {
		g_autofree char *place = g_canonicalize_filename(*dir, p->cwd);
		g_autofree char *path = g_build_filename(place, p->argv[0], NULL);

		if (access(path, F_OK) == 0)
			return false;
	}
	return true;
}

static json_t *
missing_program(const struct plan *p)
{
	const char *program = p->argv[0];
	g_autofree char *path = g_canonicalize_filename(program, p->cwd);

	if (!strchr(program, '/'))
		return result_unstarted(OUTCOME_UNRECOVERABLE,
		    "cannot run %s: not found in the job's PATH; give its full path, or --env PATH",
		    program);
	if (access(path, F_OK) == 0)
		return result_unstarted(OUTCOME_UNRECOVERABLE,
		    "cannot run %s: its interpreter is not found; check its #! line and line ends",
		    program);
	return result_unstarted(
	    OUTCOME_UNRECOVERABLE, "cannot run %s: %s", path, g_strerror(ENOENT));
}

static json_t *
start_failure(const struct plan *p)
{
	int error = p->error;
	const char *why = g_strerror(error);

	if (p->step == STEP_EXEC && error == ENOMEM && p->memory > 0)
		return result_unstarted(
		    OUTCOME_UNRECOVERABLE, "cannot run %s within --max-memory", p->argv[0]);
	if (p->step == STEP_SET_UP || error == EAGAIN || error == ENOMEM || error == EMFILE ||
	    error == ENFILE)
		return result_unstarted(OUTCOME_INTERRUPTED, "cannot start a process: %s", why);
	if (p->step == STEP_CHDIR)
		return result_unstarted(OUTCOME_UNRECOVERABLE,
		    "cannot enter %s: %s; check --cwd or --lock-path", p->cwd, why);
	if (p->step == STEP_NICE)
		return result_unstarted(OUTCOME_UNRECOVERABLE,
		    "cannot apply --nice %d: %s; a value below 0 needs root", p->nice, why);
	if (is_missing(p))
		return missing_program(p);
	/* A program that is being written just now is worth another attempt. */
	return result_unstarted(error == ETXTBSY ? OUTCOME_FAILED : OUTCOME_UNRECOVERABLE,
	    "cannot run %s: %s", p->argv[0], why);
}

static int64_t
cpu_limit_seconds(const json_t *job)
{
	return (get_int(job, "max_cpu_time_ms", 0) + SECOND - 1) / SECOND;
}

json_t *
child_start(struct child *c, const json_t *job)
{
	g_autoptr(GError) err = NULL;
	g_auto(GStrv) env = environment_for(job, &err);

	if (!env)
		return result_unstarted(OUTCOME_UNRECOVERABLE, "%s", err->message);

	g_autofree const char **argv = argv_of(job);
	const char *cwd = get_str(job, "cwd");
	struct plan p = {
		.argv = argv,
		.env = env,
		.cwd = cwd ? cwd : environment_home(),
		.cwd_is_default = !cwd,
		.fds = { -1, -1, -1 },
		.memory = get_int(job, "max_memory", 0),
		.cpu_seconds = cpu_limit_seconds(job),
		.renice = json_is_integer(json_object_get(job, "nice")),
		.nice = (int)get_int(job, "nice", 0),
	};

	*c = (struct child){ .pipes = { -1, -1 } };
	if (open_descriptors(&p, c, job))
		c->pid = launch(&p);
	else
		p.error = errno;
	close_all(p.fds, G_N_ELEMENTS(p.fds));
	if (p.error == 0)
		return NULL;
	close_all(c->pipes, STREAMS);
	return start_failure(&p);
}

/* A shell passes on its child's signal as 128 and the number. */
static int
signal_of(const struct child *c)
{
	return WIFSIGNALED(c->status) ? WTERMSIG(c->status) : WEXITSTATUS(c->status) - 128;
}

static bool
ran_out_of_cpu(const struct child *c, const json_t *job)
{
	int64_t limit = cpu_limit_seconds(job);
	int sig = signal_of(c);
	int64_t used = c->usage.ru_utime.tv_sec + c->usage.ru_stime.tv_sec;

	return limit > 0 && (sig == SIGXCPU || (sig == SIGKILL && used + 1 >= limit));
}

/* The kernel does not say that it refused an allocation; the program crashes, or complains. */
static bool
ran_out_of_memory(const struct child *c, const json_t *job, const GString *complaints)
{
	int sig = signal_of(c);

	if (get_int(job, "max_memory", 0) == 0)
		return false;
	if (sig == SIGSEGV || sig == SIGABRT || sig == SIGBUS || sig == SIGTRAP)
		return true;
	return complaints &&
	    (strcasestr(complaints->str, "memory") || strcasestr(complaints->str, "alloc"));
}

json_t *
child_result(const struct child *c, const json_t *job, const struct output *o)
{
	if (c->status == 0)
		return result_new(OUTCOME_SUCCEEDED);
	if (ran_out_of_cpu(c, job))
		return result_error(OUTCOME_FAILED,
		    "used up its %s of CPU time; allow more with --max-cpu-time",
		    duration_text(cpu_limit_seconds(job) * SECOND).s);

	const char *hint = ran_out_of_memory(c, job, o->streams[STREAM_ERR].tail) ?
	    ", perhaps for want of memory; allow more with --max-memory" :
	    "";

	if (WIFEXITED(c->status))
		return result_error(
		    OUTCOME_FAILED, "exited with code %d%s", WEXITSTATUS(c->status), hint);
	return result_error(OUTCOME_FAILED, "killed by signal %d (%s)%s", WTERMSIG(c->status),
	    g_strsignal(WTERMSIG(c->status)), hint);
}
