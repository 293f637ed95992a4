#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/os/spawn.h"
#include "proto/settings.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/control/handover.h"
#include "supervisord/reexec.h"

/*
 * This variable holds numbers, with spaces between them: our pid, whether we are detached, and the
 * descriptors of the pid file, the socket and, if there is one, the file of clients.  Releases hand
 * over to each other, so its format must not change.
 */
#define HANDOVER "DROVER_HANDOVER"

GPtrArray *
reexec_command_line(const json_t *flags, const char *extra)
{
	GPtrArray *argv = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(argv, g_strdup(supervisor.program));
	g_ptr_array_add(argv, g_strdup("--dir"));
	g_ptr_array_add(argv, g_strdup(supervisor.dir));
	settings_to_argv(flags, argv);
	g_ptr_array_add(argv, g_strdup(extra));
	g_ptr_array_add(argv, NULL);
	return argv;
}

static void
pass_descriptor(GString *list, int fd)
{
	fcntl(fd, F_SETFD, 0);
	g_string_append_printf(list, " %d", fd);
}

void
reexec(void)
{
	g_autoptr(GPtrArray) argv = reexec_command_line(supervisor.flags, NULL);
	g_autoptr(GString) list = g_string_new(NULL);
	int clients = handover_save();

	g_string_printf(list, "%d %d", getpid(), supervisor.detached);
	pass_descriptor(list, supervisor.pid_fd);
	pass_descriptor(list, supervisor.socket_fd);
	if (clients >= 0)
		pass_descriptor(list, clients);

	g_auto(GStrv) env = g_environ_setenv(g_get_environ(), HANDOVER, list->str, true);

	/* The signal is blocked, so it stays pending until the next program reads it. */
	if (supervisor.stop_after_restart)
		kill(getpid(), SIGTERM);
	spawn_restore();
	execve(supervisor.program, (char **)argv->pdata, env);
	log_error("cannot run %s: %s; going on with the old program", supervisor.program,
	    g_strerror(errno));
	execve("/proc/self/exe", (char **)argv->pdata, env);
}

static int
inherit_descriptor(const char *word)
{
	int fd = (int)strtol(word, NULL, 10);

	fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

void
reexec_resume(void)
{
	g_auto(GStrv) words = g_strsplit(g_getenv(HANDOVER) ? g_getenv(HANDOVER) : "", " ", -1);

	g_unsetenv(HANDOVER);
	if (g_strv_length(words) < 4 || strtol(words[0], NULL, 10) != getpid())
		return;
	supervisor.restarted = true;
	supervisor.detached = *words[1] == '1';
	supervisor.pid_fd = inherit_descriptor(words[2]);
	supervisor.socket_fd = inherit_descriptor(words[3]);
	if (words[4])
		handover_load(inherit_descriptor(words[4]));
}
