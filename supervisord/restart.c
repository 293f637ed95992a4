#include <errno.h>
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
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/config/config.h"
#include "supervisord/pool/orphans.h"
#include "supervisord/pool/pools.h"
#include "supervisord/pool/report.h"
#include "supervisord/reexec.h"
#include "supervisord/restart.h"
#include "supervisord/settings.h"
#include "supervisord/stop.h"

#define CHECK_TIMEOUT (10 * SECOND)

static struct {
	struct request *request;
	json_t *flags; /* NULL if no restart is under way */
	pid_t checker; /* the child that runs --check-config, or 0 */
	int output;    /* a file in memory that takes what the child prints */
	struct event *timeout;
} restart;

static void
refuse_restart(struct request *req, GError **why)
{
	g_prefix_error(why, "not restarted: ");
	audit(AUDIT_SUPERVISOR, "health_error", req ? req->peer : NULL,
	    A_FIELDS(A_STR("message", (*why)->message)));
	request_answer_or_log(req, NULL, *why);
}

static void
on_check_timeout(evutil_socket_t fd, short what, void *arg)
{
	kill(restart.checker, SIGKILL);
}

static void
end_check(void)
{
	close(restart.output);
	event_free(restart.timeout);
	orphans_exempt(restart.checker = 0);
}

/* Whether the new program accepts the settings, given the wait status of its check. */
static bool
check_passed(int status, GError **err)
{
	char printed[4096] = "";

	if (status == 0)
		return true;
	(void)!pread(restart.output, printed, sizeof printed - 1, 0);

	const char *error = strstr(g_strstrip(printed), "error: ");
	g_autofree char *how = wait_status_text(status);

	if (error && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SETTINGS)
		return fail(err, ERR_INVALID, "%s", error + strlen("error: "));
	return fail(err, ERR_INTERNAL, "%s --check-config %s%s%s; fix the installation",
	    supervisor.program, how, *printed ? ": " : "", printed);
}

/* The last step before the exec; or, with an error, the end of the restart. */
static void
conclude(GError **err)
{
	if (*err || !supervisor_is_serving(err)) {
		g_clear_pointer(&restart.flags, json_decref);
		refuse_restart(g_steal_pointer(&restart.request), err);
		return;
	}
	log_info("restarting");
	audit(AUDIT_SUPERVISOR, "shutting_down", restart.request ? restart.request->peer : NULL,
	    A_FIELDS(A_STR("reason", "restart")));
	systemd_notify("RELOADING=1");
	json_decref(supervisor.flags);
	supervisor.flags = g_steal_pointer(&restart.flags);
	supervisor.phase = PHASE_RESTARTING;
	stop_loop_when_idle();
}

/*
 * Another database would know nothing of the running attempts, and would give their ids to other
 * jobs.  Settings that only the new program can read are let through.
 */
static void
check_same_database(struct config *next, const GError *error, void *arg)
{
	g_autoptr(GError) err = NULL;

	if (next && pools_running_jobs() > 0 &&
	    g_strcmp0(next->database, current_config.database) != 0)
		fail(&err, ERR_WRONG_STATE,
		    "the database cannot change while jobs are running; stop, and then start");
	else if (error && error->code == ERR_TIMEOUT)
		err = g_error_copy(error);
	conclude(&err);
}

void
restart_reaped(pid_t pid, int status)
{
	g_autoptr(GError) err = NULL;

	if (pid != restart.checker)
		return;

	bool passed = check_passed(status, &err);

	end_check();
	if (passed)
		settings_load_async(restart.flags, check_same_database, NULL);
	else
		conclude(&err);
}

static bool
begin_check(json_t *flags, GError **err)
{
	g_autoptr(GPtrArray) argv = reexec_command_line(flags, "--check-config");
	int output = memfd_create("check-config", MFD_CLOEXEC);

	if (output < 0)
		return fail(err, ERR_INTERNAL, "cannot check the settings: %s", g_strerror(errno));

	pid_t pid = spawn(&(struct spawn){ (char **)argv->pdata, environ, .output = output }, err);

	if (pid < 0) {
		close(output);
		return false;
	}
	orphans_exempt(restart.checker = pid);
	restart.flags = json_incref(flags);
	restart.output = output;
	restart.timeout = evtimer_new(supervisor.base, on_check_timeout, NULL);
	timer_set(restart.timeout, CHECK_TIMEOUT);
	return true;
}

static bool
restart_pool(struct request *req, const char *pool, GError **err)
{
	if (json_object_size(req->args) > 1)
		return fail(err, ERR_INVALID,
		    "--pool takes no settings; change the file and reload, or restart without it");
	if (!pools_replace_workers(pool, err))
		return false;
	log_info("replacing the workers of pool %s", pool);
	audit(AUDIT_SUPERVISOR, "reloaded", req->peer, A_FIELDS(A_STR("pool", pool)));
	req->answer(req,
	    json_pack("{sb si ss}", "restarted", true, "supervisor_pid", getpid(), "pool", pool),
	    NULL);
	return true;
}

static bool
begin_restart(struct request *req, GError **err)
{
	const char *pool = req ? get_str(req->args, "pool") : NULL;
	g_autoptr(json_t) flags = json_copy(supervisor.flags);

	if (!supervisor_is_serving(err))
		return false;
	if (restart.flags)
		return fail(err, ERR_WRONG_STATE, "another restart is under way; wait for it");
	if (pool)
		return restart_pool(req, pool, err);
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
	ASSERT_LOOP_THREAD();

	g_autoptr(GError) err = NULL;

	if (!begin_restart(req, &err))
		refuse_restart(req, &err);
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
		request_answer_or_log(restart.request,
		    json_pack("{sb si}", "restarted", true, "supervisor_pid", getpid()), NULL);
	else if (!supervisor_is_serving(&err))
		refuse_restart(restart.request, &err);
}
