#include "supervisord/launcher/child.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/envfile.h"
#include "lib/os/root_path.h"
#include "lib/os/shell.h"
#include "lib/os/user.h"
#include "proto/environment.h"
#include "proto/limits.h"
#include "proto/service.h"

#define EXIT_CANNOT_RUN 126

static int keeper_link;

G_GNUC_PRINTF(1, 2) G_NORETURN static void give_up(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	vdprintf(keeper_link, fmt, ap);
	va_end(ap);
	_exit(EXIT_CANNOT_RUN);
}

static void
set_number(json_t *vars, const char *name, int64_t number)
{
	json_object_set_new(vars, name, value_printf("%" PRId64, number));
}

static void
add_task_variables(json_t *vars, const struct run_plan *plan)
{
	set_number(vars, "DROVER_JOB_ID", plan->request.job);
	set_number(vars, "DROVER_ATTEMPT", plan->request.attempt);
	set_str(vars, SECRET_VARIABLE, plan->request.token);
}

static void
add_pool_variables(json_t *vars, const struct run_plan *plan)
{
	const json_t *queues = json_object_get(plan->section, "queue");
	g_autoptr(GString) list = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(queues); i++)
		g_string_append_printf(
		    list, "%s%s", i ? "," : "", json_string_value(json_array_get(queues, i)));
	if (list->len > 0)
		set_str(vars, "DROVER_QUEUE", list->str);
	set_number(vars, "DROVER_WORKER_CONCURRENCY", plan->request.number);
	set_str(vars, "DROVER_ALLOW_SHELL_JOBS", "no");
}

static void
add_service_variables(json_t *vars, const struct run_plan *plan)
{
	int sockets = (int)plan->fds->len - (STDERR_FILENO + 1);

	set_str(vars, "DROVER_SERVICE", plan->request.name);
	set_number(vars, "DROVER_INSTANCE", plan->request.number);
	if (*plan->request.token)
		json_object_set_new(
		    vars, "NOTIFY_SOCKET", value_printf("@%s", plan->request.token));
	if (sockets > 0) {
		set_number(vars, "LISTEN_FDS", sockets);
		set_number(vars, "LISTEN_PID", getpid());
	}
}

static void (*const add_own_variables[])(json_t *vars, const struct run_plan *plan) = {
	[LAUNCH_TASK] = add_task_variables,
	[LAUNCH_POOL] = add_pool_variables,
	[LAUNCH_SERVICE] = add_service_variables,
	[LAUNCH_CHECK] = add_service_variables,
};

/* The env_file is read as root, so that it need not be readable by the user. */
static char **
environment(const struct run_plan *plan, const struct account *account)
{
	g_autoptr(json_t) vars = clean_environment(account->name, account->home);
	g_autoptr(GError) err = NULL;
	const char *file = get_str(plan->section, "env_file");

	if (file && !only_root_can_change(file, &err))
		give_up("only root may be able to write its env_file, but %s", err->message);
	if (file && !envfile_read(file, vars, &err))
		give_up("%s", err->message);
	json_object_update(vars, json_object_get(plan->section, "env"));
	set_str(vars, "DROVER_DIR", plan->dir);
	add_own_variables[plan->request.op](vars, plan);
	return environment_to_list(vars);
}

/* They are moved out of the way first, as one may be where another is to go. */
static void
place_descriptors(GArray *fds)
{
	int count = (int)fds->len, *given = (int *)fds->data;

	keeper_link = fcntl(keeper_link, F_DUPFD_CLOEXEC, count);
	for (int i = 0; i < count; i++)
		given[i] = fcntl(given[i], F_DUPFD_CLOEXEC, count);
	for (int i = 0; i < count; i++)
		if (dup2(given[i], i) < 0)
			give_up("cannot pass it a descriptor: %s", g_strerror(errno));
}

static void
leave_root(const struct run_plan *plan, const struct account *account)
{
	const json_t *nice = json_object_get(plan->section, "nice");
	struct process_limits limits = process_limits_of(plan->section);
	pid_t keeper = getppid();

	if (nice && setpriority(PRIO_PROCESS, 0, (int)json_integer_value(nice)) < 0)
		give_up("cannot set its nice value: %s", g_strerror(errno));
	if (!account_become(account))
		give_up("cannot become %s: %s", account->name, g_strerror(errno));
	process_limits_apply(&limits);
	/* Changing the user clears this, so it comes afterwards. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != keeper)
		_exit(EXIT_CANNOT_RUN);
}

static void
enter_directory(const char *cwd, const struct account *account)
{
	if (cwd && chdir(cwd) < 0)
		give_up("cannot enter %s as %s: %s; check its cwd", cwd, account->name,
		    g_strerror(errno));
	/* A daemon's account often has no home.  Then it stays in /. */
	if (!cwd)
		(void)!chdir(account->home);
}

static void
reset_signals(void)
{
	sigset_t none;

	for (int sig = 1; sig < NSIG; sig++)
		signal(sig, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns the command for /bin/sh.  A service also sets our umask. */
static const char *
script_of(const struct run_plan *plan)
{
	const char *command = get_str(plan->section, "command"), *bad_key;
	GError *err = NULL;

	if (plan->request.op == LAUNCH_TASK)
		return command;
	if (plan->request.op == LAUNCH_POOL)
		return shell_with_exec(command);

	const struct service_config *service =
	    service_config_new(plan->request.name, plan->section, &bad_key, &err);

	if (!service)
		give_up("%s", err->message);
	if (plan->request.op == LAUNCH_CHECK && service->probe != PROBE_COMMAND)
		give_up("its check is not a command");
	umask(service->umask);
	return shell_with_exec(plan->request.op == LAUNCH_CHECK ? service->check : command);
}

void
child_exec(const struct run_plan *plan, int link)
{
	struct account account;
	GError *err = NULL;
	char go;

	keeper_link = link;
	setpgid(0, 0);
	if (read(link, &go, 1) != 1)
		_exit(EXIT_CANNOT_RUN);
	if (!account_find(get_str(plan->section, "user"), &account, &err))
		give_up("%s", err->message);

	char **env = environment(plan, &account);
	const char *script = script_of(plan);

	place_descriptors(plan->fds);
	leave_root(plan, &account);
	enter_directory(get_str(plan->section, "cwd"), &account);
	reset_signals();
	execle("/bin/sh", "/bin/sh", "-c", script, NULL, env);
	give_up("cannot run /bin/sh: %s", g_strerror(errno));
}
