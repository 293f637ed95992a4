#include "serviced/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/envfile.h"
#include "lib/base/error.h"
#include "lib/os/shell.h"
#include "lib/os/socket.h"
#include "serviced/keeper.h"
#include "serviced/output.h"

#define FIRST_LISTEN_FD 3
#define EXIT_CANNOT_RUN 126

static json_t *variables; /* those that are added to the keeper's own */
static char *directory;
static struct launch_request request; /* in place of those two, if it has a user */

static void
set_number(const char *name, int number)
{
	json_object_set_new(variables, name, value_printf("%d", number));
}

bool
child_prepare(const char *notify_socket, GError **err)
{
	const struct service_config *c = keeper.config;
	g_autofree char *marker = keeper_marker();
	const char *home = g_getenv("HOME");

	json_decref(variables);
	variables = json_object();
	request = (struct launch_request){ .number = keeper.instance };
	g_strlcpy(request.name, keeper.name, sizeof request.name);
	g_strlcpy(request.token, notify_socket ? notify_socket + 1 : "", sizeof request.token);
	if (c->user)
		return true;
	if (c->env_file && !envfile_read(c->env_file, variables, err))
		return false;
	json_object_update(variables, (json_t *)c->env);
	set_str(variables, "DROVER_DIR", keeper.dir);
	set_str(variables, "DROVER_SERVICE", keeper.name);
	set_number("DROVER_INSTANCE", keeper.instance);
	set_str(variables, SERVICE_MARKER, marker);
	if (notify_socket)
		set_str(variables, "NOTIFY_SOCKET", notify_socket);
	g_free(directory);
	directory = g_strdup(c->cwd ? c->cwd : home && access(home, X_OK) == 0 ? home : "/");
	return true;
}

pid_t
child_fork(int out, int error)
{
	pid_t parent = getpid(), pid = fork();
	sigset_t none;

	/* Both sides set the group, so that it exists whichever runs first. */
	if (pid >= 0)
		setpgid(pid, pid);
	if (pid != 0)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_CANNOT_RUN);
	dup2(out, STDOUT_FILENO);
	dup2(error, STDERR_FILENO);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return 0;
}

G_NORETURN static void
give_up(const char *verb, const char *object)
{
	dprintf(STDERR_FILENO, "drover: cannot %s %s: %s\n", verb, object, g_strerror(errno));
	_exit(EXIT_CANNOT_RUN);
}

G_NORETURN static void
exec_command(const char *command)
{
	g_autofree char *script = shell_with_exec(command);
	const char *name;
	json_t *value;

	umask(keeper.config->umask);
	if (chdir(directory) < 0)
		give_up("change to", directory);
	json_object_foreach (variables, name, value)
		g_setenv(name, json_string_value(value), true);
	execl("/bin/sh", "sh", "-c", script, NULL);
	give_up("run", "/bin/sh");
}

void
child_exec_check(int started)
{
	request.op = LAUNCH_CHECK;
	if (keeper.launched)
		launch_stand_in(keeper.dir, &request, started);
	eventfd_write(started, 1);
	exec_command(keeper.config->check);
}

/*
 * As sd_listen_fds(3) expects.  They are moved out of the way first, as one may be where another
 * goes.
 */
static void
pass_sockets(const GPtrArray *addresses)
{
	int count = (int)addresses->len, copies[SOCKET_FDS_MAX];

	if (count == 0)
		return;
	for (int i = 0; i < count; i++)
		copies[i] = fcntl(socket_table_get(keeper.sockets, addresses->pdata[i]),
		    F_DUPFD_CLOEXEC, FIRST_LISTEN_FD + count);
	for (int i = 0; i < count; i++)
		if (dup2(copies[i], FIRST_LISTEN_FD + i) < 0)
			give_up("pass the socket", addresses->pdata[i]);
	set_number("LISTEN_FDS", count);
	set_number("LISTEN_PID", getpid());
}

static pid_t
start_as_own_user(const int *pipes, GError **err)
{
	const struct service_config *c = keeper.config;
	pid_t pid = child_fork(pipes[0], pipes[1]);
	if (pid == 0) {
		if (keeper.cgroup && !cgroup_add(keeper.cgroup, 0))
			give_up("enter the cgroup of", keeper.name);
		pass_sockets(c->listen);
		if (c->has_nice && setpriority(PRIO_PROCESS, 0, c->nice) < 0)
			give_up("set the nice value of", keeper.name);
		exec_command(c->command);
	}
	if (pid < 0)
		fail(err, ERR_INTERNAL, "cannot fork: %s", g_strerror(errno));
	return pid;
}

static pid_t
start_as_other_user(const int *pipes, GError **err)
{
	const GPtrArray *addresses = keeper.config->listen;
	int fds[SOCKET_PACKET_FDS_MAX] = { STDIN_FILENO, pipes[0], pipes[1] };

	for (guint i = 0; i < addresses->len; i++)
		fds[FIRST_LISTEN_FD + i] = socket_table_get(keeper.sockets, addresses->pdata[i]);
	/* Otherwise another user could not open /dev/stdout. */
	for (int i = 0; i < STREAMS; i++)
		fchmod(pipes[i], 0622);
	request.op = LAUNCH_SERVICE;
	keeper.launched = g_new(struct launched, 1);
	if (launched_start(keeper.launched, keeper.dir, &request, fds,
		FIRST_LISTEN_FD + addresses->len, keeper.cgroup, err))
		return keeper.launched->report.pid;
	g_clear_pointer(&keeper.launched, g_free);
	return -1;
}

pid_t
child_start_service(GError **err)
{
	const struct service_config *c = keeper.config;
	int pipes[STREAMS];

	if (tree_limits_are_set(&c->limits) && !(keeper.cgroup = cgroup_new(&c->limits, err)))
		return -1;
	if (!output_open_pipes(pipes, err))
		return -1;
	pid_t pid = c->user ? start_as_other_user(pipes, err) : start_as_own_user(pipes, err);
	close(pipes[0]);
	close(pipes[1]);
	return pid;
}
