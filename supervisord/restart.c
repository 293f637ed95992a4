#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "lib/os/sd_notify.h"
#include "lib/os/spawn.h"
#include "proto/settings.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/control/handover.h"
#include "supervisord/pool/pools.h"
#include "supervisord/restart.h"
#include "supervisord/supervisor.h"

/* Our pid, whether we are detached, the pid file, the socket, and the file of clients. */
#define HANDOVER "DROVER_HANDOVER"
#define CHECK_LIMIT (10 * SECOND)

static struct {
	struct request *request;
	json_t *flags; /* NULL if no restart is under way */
	pid_t checker;
	int output;
	struct event *limit;
	bool then_stop;
} restart;

static GPtrArray *
command_line(const json_t *flags, const char *extra)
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
refuse(struct request *req, GError **why)
{
	g_prefix_error(why, "not restarted: ");
	audit(AUDIT_SUPERVISOR, "health_error", req ? req->peer : NULL,
	    A_FIELDS(A_STR("message", (*why)->message)));
	supervisor_answer(req, NULL, *why);
}

static void
on_limit(evutil_socket_t fd, short what, void *arg)
{
	kill(restart.checker, SIGKILL);
}

static void
end_check(void)
{
	close(restart.output);
	event_free(restart.limit);
	pools_spare(restart.checker = 0);
}

/* Another store knows nothing of the attempts that run now, and gives their ids to other jobs. */
static bool
check_store(const json_t *flags, GError **err)
{
	g_autoptr(json_t) workers = pools_status();
	struct config next;
	int64_t running = 0;

	for (size_t i = 0; i < json_array_size(workers); i++)
		running += get_int(json_array_get(workers, i), "running_jobs", 0);
	if (running == 0 || !config_load(&next, supervisor.dir, flags, NULL))
		return true;

	bool same = g_strcmp0(get_str(next.settings, "database"),
			get_str(supervisor.config.settings, "database")) == 0;

	config_clear(&next);
	return same ||
	    fail(err, ERR_WRONG_STATE,
		"the database cannot change while jobs are running; stop, and then start");
}

static bool
check_passed(int status, GError **err)
{
	char said[4096] = "";

	if (status == 0)
		return supervisor_is_serving(err) && check_store(restart.flags, err);
	(void)!pread(restart.output, said, sizeof said - 1, 0);

	const char *error = strstr(g_strstrip(said), "error: ");
	g_autofree char *how = wait_status_text(status);

	if (error && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SETTINGS)
		return fail(err, ERR_INVALID, "%s", error + strlen("error: "));
	return fail(err, ERR_INTERNAL, "%s --check-config %s%s%s; mend the installation",
	    supervisor.program, how, *said ? ": " : "", said);
}

void
restart_reaped(pid_t pid, int status)
{
	g_autoptr(GError) err = NULL;

	if (pid != restart.checker)
		return;

	bool passed = check_passed(status, &err);

	end_check();
	if (!passed) {
		g_clear_pointer(&restart.flags, json_decref);
		refuse(g_steal_pointer(&restart.request), &err);
		return;
	}
	log_info("restarting");
	audit(AUDIT_SUPERVISOR, "shutting_down", restart.request ? restart.request->peer : NULL,
	    A_FIELDS(A_STR("reason", "restart")));
	notify("RELOADING=1");
	json_decref(supervisor.flags);
	supervisor.flags = g_steal_pointer(&restart.flags);
	supervisor.phase = PHASE_RESTARTING;
	supervisor_wind_up();
}

static bool
begin_check(json_t *flags, GError **err)
{
	g_autoptr(GPtrArray) argv = command_line(flags, "--check-config");
	int output = memfd_create("check-config", MFD_CLOEXEC);

	if (output < 0)
		return fail(err, ERR_INTERNAL, "cannot check the settings: %s", g_strerror(errno));

	pid_t pid = spawn(&(struct spawn){ (char **)argv->pdata, environ, .output = output }, err);

	if (pid < 0) {
		close(output);
		return false;
	}
	pools_spare(restart.checker = pid);
	restart.flags = json_incref(flags);
	restart.output = output;
	restart.limit = evtimer_new(supervisor.base, on_limit, NULL);
	timer_set(restart.limit, CHECK_LIMIT);
	return true;
}

static bool
roll_pool(struct request *req, const char *pool, GError **err)
{
	if (json_object_size(req->args) > 1)
		return fail(err, ERR_INVALID,
		    "--pool takes no settings; change the file and reload, or restart without it");
	if (!pools_roll(pool, err))
		return false;
	log_info("replacing the workers of pool %s", pool);
	audit(AUDIT_SUPERVISOR, "reloaded", req->peer, A_FIELDS(A_STR("pool", pool)));
	req->answer(req,
	    json_pack("{sb si ss}", "restarted", true, "supervisor_pid", getpid(), "pool", pool),
	    NULL);
	return true;
}

static bool
begin(struct request *req, GError **err)
{
	const char *pool = req ? get_str(req->args, "pool") : NULL;
	g_autoptr(json_t) flags = json_copy(supervisor.flags);

	if (!supervisor_is_serving(err))
		return false;
	if (restart.flags)
		return fail(err, ERR_WRONG_STATE, "another restart is under way; wait for it");
	if (pool)
		return roll_pool(req, pool, err);
	if (req)
		json_object_update(flags, req->args);
	if (!settings_check_flags(flags, err) || !begin_check(flags, err))
		return false;
	restart.request = req;
	return true;
}

void
supervisor_restart(struct request *req)
{
	g_autoptr(GError) err = NULL;

	if (!begin(req, &err))
		refuse(req, &err);
}

void
restart_then_stop(void)
{
	restart.then_stop = true;
}

void
restart_close(bool restarting)
{
	g_autoptr(GError) err = NULL;

	if (restart.checker) {
		kill(restart.checker, SIGKILL);
		waitpid(restart.checker, NULL, 0);
		end_check();
		g_clear_pointer(&restart.flags, json_decref);
	}
	if (!restart.request)
		return;
	if (restarting)
		supervisor_answer(restart.request,
		    json_pack("{sb si}", "restarted", true, "supervisor_pid", getpid()), NULL);
	else if (!supervisor_is_serving(&err))
		refuse(restart.request, &err);
}

static void
hand_over(GString *list, int fd)
{
	fcntl(fd, F_SETFD, 0);
	g_string_append_printf(list, " %d", fd);
}

static void
mark_clients(int flags)
{
	for (guint i = 0; i < supervisor.clients->len; i++)
		fcntl(g_array_index(supervisor.clients, struct spared, i).fd, F_SETFD, flags);
}

void
restart_exec(void)
{
	g_autoptr(GPtrArray) argv = command_line(supervisor.flags, NULL);
	g_autoptr(GString) list = g_string_new(NULL);
	int clients = spared_save(supervisor.clients);

	g_string_printf(list, "%d %d", getpid(), supervisor.detached);
	hand_over(list, supervisor.pid_fd);
	hand_over(list, supervisor.socket_fd);
	if (clients >= 0) {
		hand_over(list, clients);
		mark_clients(0);
	}

	g_auto(GStrv) env = g_environ_setenv(g_get_environ(), HANDOVER, list->str, true);

	if (restart.then_stop)
		kill(getpid(), SIGTERM);
	spawn_restore();
	execve(supervisor.program, (char **)argv->pdata, env);
	log_error("cannot run %s: %s; going on with the old program", supervisor.program,
	    g_strerror(errno));
	execve("/proc/self/exe", (char **)argv->pdata, env);
}

static int
take(const char *word)
{
	int fd = (int)strtol(word, NULL, 10);

	fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

void
restart_resume(void)
{
	g_auto(GStrv) words = g_strsplit(g_getenv(HANDOVER) ? g_getenv(HANDOVER) : "", " ", -1);

	g_unsetenv(HANDOVER);
	if (g_strv_length(words) < 4 || strtol(words[0], NULL, 10) != getpid())
		return;
	supervisor.restarted = true;
	supervisor.detached = *words[1] == '1';
	supervisor.pid_fd = take(words[2]);
	supervisor.socket_fd = take(words[3]);
	if (words[4])
		spared_load(supervisor.clients, take(words[4]));
	mark_clients(FD_CLOEXEC);
}
