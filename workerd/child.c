#include "workerd/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/proctree.h"
#include "lib/os/spawn.h"
#include "workerd/environment.h"
#include "workerd/result.h"

enum stage {
	STAGE_SET_UP,
	STAGE_CHDIR,
	STAGE_NICE,
	STAGE_EXEC
};

/* Everything is prepared first, because between vfork and exec the child may not allocate. */
struct exec_plan {
	const char **argv;
	char **env;
	const char *cwd;
	bool cwd_is_default;
	int fds[3];
	struct process_limits limits;
	const struct cgroup *cgroup;
	bool renice;
	int nice;

	enum stage stage; /* how far the child got */
	int error;	  /* why it got no further */
};

static const char **
argv_of(const struct job_run *job)
{
	const json_t *list = job->argv;
	const char *shell[] = { "/bin/sh", "-c", job->shell, NULL };

	if (shell[2])
		return g_memdup2(shell, sizeof shell);

	const char **argv = g_new0(const char *, json_array_size(list) + 1);

	for (size_t i = 0; i < json_array_size(list); i++)
		argv[i] = json_string_value(json_array_get(list, i));
	return argv;
}

/*
 * Returns the job's standard input: its stdin bytes, or else its params as JSON.  It is a file in
 * memory rather than a pipe, so that a job that never reads it cannot block the keeper.
 */
static int
open_input(const struct job_run *job)
{
	const json_t *bytes = json_object_get(job->message, "stdin"),
		     *params = json_object_get(job->message, "params");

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
open_descriptors(struct exec_plan *p, struct child *c, const struct job_run *job)
{
	if ((p->fds[0] = open_input(job)) < 0)
		return false;
	for (enum stream stream = 0; stream < STREAMS; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) != 0)
			return false;
		/* Otherwise another user could not open /dev/stdout. */
		if (job->run_as)
			fchmod(ends[1], 0622);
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

/* Runs in the child.  It returns only on failure, with errno set. */
static void
exec_job(void *arg)
{
	struct exec_plan *p = arg;
	sigset_t none;

	/* The job gets its own process group, so that its "kill 0" does not reach its keeper. */
	if (setpgid(0, 0) != 0 || (p->cgroup && !cgroup_add(p->cgroup, 0)))
		return;
	for (int fd = 0; fd < 3; fd++)
		if (dup2(p->fds[fd], fd) < 0)
			return;
	p->stage = STAGE_CHDIR;
	/* The default is the home directory, which a daemon's account often lacks. */
	if (chdir(p->cwd) != 0 && !p->cwd_is_default)
		return;
	p->stage = STAGE_NICE;
	/* A value of 0 or more fails only if the worker is nicer already, which is harmless. */
	if (p->renice && setpriority(PRIO_PROCESS, 0, p->nice) != 0 && p->nice < 0)
		return;
	process_limits_apply(&p->limits);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	p->stage = STAGE_EXEC;
	execvp(p->argv[0], (char *const *)p->argv);
}

/* execvp() searches the PATH in environ, so that points to the job's environment meanwhile. */
static pid_t
start_process(struct exec_plan *p)
{
	char **own_env = environ;

	environ = p->env;

	pid_t pid = spawn_vfork(exec_job, p);

	if (pid < 0)
		p->error = errno;
	environ = own_env;
	return pid;
}

/*
 * execvp() fails with EACCES both for a file that may not be run and for a directory in PATH that
 * may not be searched.  In the second case the program may simply be missing.
 */
static bool
is_program_missing(const struct exec_plan *p)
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
result_missing_program(const struct exec_plan *p)
{
	const char *program = p->argv[0];
	g_autofree char *path = g_canonicalize_filename(program, p->cwd);

	if (strpbrk(program, " |;<>") && access(path, F_OK) < 0)
		return result_not_started(OUTCOME_UNRECOVERABLE,
		    "cannot run %s: no program has that name; for a command line, use --shell",
		    program);
	if (!strchr(program, '/'))
		return result_not_started(OUTCOME_UNRECOVERABLE,
		    "cannot run %s: not found in the job's PATH; give its full path, or --env PATH",
		    program);
	if (access(path, F_OK) == 0)
		return result_not_started(OUTCOME_UNRECOVERABLE,
		    "cannot run %s: its interpreter is not found; check its #! line and line ends",
		    program);
	return result_not_started(
	    OUTCOME_UNRECOVERABLE, "cannot run %s: %s", path, g_strerror(ENOENT));
}

/* Explains why the program did not start, and decides whether another attempt could help. */
static json_t *
result_start_failed(const struct exec_plan *p)
{
	int error = p->error;
	const char *why = g_strerror(error);

	if (p->stage == STAGE_EXEC && error == ENOMEM && p->limits.memory > 0)
		return result_not_started(
		    OUTCOME_UNRECOVERABLE, "cannot run %s within --max-memory", p->argv[0]);
	if (p->stage == STAGE_SET_UP || error == EAGAIN || error == ENOMEM || error == EMFILE ||
	    error == ENFILE)
		return result_not_started(OUTCOME_INTERRUPTED, "cannot start a process: %s", why);
	if (p->stage == STAGE_CHDIR)
		return result_not_started(OUTCOME_UNRECOVERABLE,
		    "cannot enter %s: %s; check --cwd or --lock-path", p->cwd, why);
	if (p->stage == STAGE_NICE)
		return result_not_started(OUTCOME_UNRECOVERABLE,
		    "cannot apply --nice %d: %s; a value below 0 needs root", p->nice, why);
	if (is_program_missing(p))
		return result_missing_program(p);
	/* A program that is being written just now is worth another attempt. */
	return result_not_started(error == ETXTBSY ? OUTCOME_FAILED : OUTCOME_UNRECOVERABLE,
	    "cannot run %s: %s", p->argv[0], why);
}

static json_t *
start_as_own_user(struct child *c, const struct job_run *job)
{
	g_autoptr(GError) err = NULL;
	g_auto(GStrv) env = environment_for(job, &err);

	if (!env)
		return result_not_started(OUTCOME_UNRECOVERABLE, "%s", err->message);

	g_autofree const char **argv = argv_of(job);
	const char *cwd = get_str(job->message, "cwd");
	const json_t *niceness = json_object_get(job->message, "nice");
	struct exec_plan p = {
		.argv = argv,
		.env = env,
		.cwd = cwd ? cwd : environment_home(),
		.cwd_is_default = !cwd,
		.fds = { -1, -1, -1 },
		.limits = c->limits,
		.cgroup = c->cgroup,
		.renice = json_is_integer(niceness),
		.nice = (int)json_integer_value(niceness),
	};

	if (open_descriptors(&p, c, job))
		c->pid = start_process(&p);
	else
		p.error = errno;
	close_all(p.fds, G_N_ELEMENTS(p.fds));
	return p.error == 0 ? NULL : result_start_failed(&p);
}

static json_t *
start_as_other_user(struct child *c, const struct job_run *job)
{
	struct launch_request request = { LAUNCH_TASK, .job = job->id, .attempt = job->attempt };
	const char *secret = get_str(job->message, "secret");
	struct exec_plan p = { .fds = { -1, -1, -1 } };
	g_autoptr(GError) err = NULL;

	g_strlcpy(request.name, job->task, sizeof request.name);
	g_strlcpy(request.token, secret ? secret : "", sizeof request.token);
	c->launched = g_new(struct launched, 1);
	if (open_descriptors(&p, c, job))
		launched_start(c->launched, environment_directory(), &request, p.fds,
		    G_N_ELEMENTS(p.fds), c->cgroup, &err);
	else
		fail(&err, ERR_INTERNAL, "cannot start a process: %s", g_strerror(errno));
	close_all(p.fds, G_N_ELEMENTS(p.fds));
	if (!err)
		return NULL;
	return result_not_started(
	    err->code == ERR_INVALID ? OUTCOME_UNRECOVERABLE : OUTCOME_INTERRUPTED, "%s",
	    err->message);
}

json_t *
child_start(struct child *c, const struct job_run *job)
{
	g_autoptr(GError) err = NULL;

	*c = (struct child){
		.pipes = { -1, -1 },
		.limits = process_limits_of(job->message),
		.tree_limits = tree_limits_of(job->message),
	};
	if (tree_limits_are_set(&c->tree_limits) &&
	    !(c->cgroup = cgroup_new(&c->tree_limits, &err)))
		return result_not_started(
		    err->code == ERR_INVALID ? OUTCOME_UNRECOVERABLE : OUTCOME_FAILED, "%s",
		    err->message);

	json_t *failure = job->run_as ? start_as_other_user(c, job) : start_as_own_user(c, job);

	if (failure) {
		close_all(c->pipes, STREAMS);
		cgroup_free(c->cgroup);
		g_free(c->launched);
	}
	return failure;
}

void
child_terminate(const struct child *c)
{
	if (c->launched)
		launched_signal(c->launched, LAUNCH_SIGNAL_ALL, SIGTERM);
	else
		proctree_terminate(c->pid);
}

json_t *
child_end_launched(struct child *c)
{
	const struct launch_reply *report = &c->launched->report;

	launched_end(c->launched);
	c->status = report->status;
	return *report->error ? result_not_started(OUTCOME_UNRECOVERABLE, "%s", report->error) :
				NULL;
}

void
child_finish(struct child *c)
{
	c->usage = c->launched ? c->launched->report.usage : proctree_take_usage();
	g_clear_pointer(&c->launched, g_free);
	if (c->cgroup)
		c->limits_reached = cgroup_read(c->cgroup, &c->usage);
	g_clear_pointer(&c->cgroup, cgroup_free);
}
