#include "ctl/common/supervisor.h"
#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"
#include "lib/os/pidfile.h"
#include "proto/files/dir.h"

#define LISTEN_TIMEOUT SECOND
#define CHECK_TIMEOUT (2 * SECOND)
#define POLL_MAX 100

pid_t
supervisor_pid(const struct ctl *ctl)
{
	g_autofree char *path = g_build_filename(ctl->dir, PID_FILE, NULL);

	return pidfile_holder(path);
}

json_t *
supervisor_status(struct ctl *ctl, GError **err)
{
	int64_t deadline = steady_now() + LISTEN_TIMEOUT;

	for (;;) {
		g_autoptr(GError) why = NULL;
		json_t *status = client_query(&ctl->client, "status", NULL, &why);

		if (status)
			return status;
		if (!g_error_matches(why, DROVER_ERROR, ERR_NOT_RUNNING) || !supervisor_pid(ctl) ||
		    steady_now() > deadline) {
			g_propagate_error(err, g_steal_pointer(&why));
			return NULL;
		}
		sleep_unless_interrupted(10);
	}
}

static json_t *
fail_with_log(const struct ctl *ctl, GError **err, const char *what, const char *consequence)
{
	g_autofree char *path = g_build_filename(ctl->dir, LOG_FILE, NULL);
	g_autofree char *word = text_shell_word(path);

	fail(err, ERR_INTERNAL, "%s; %s; see its log: tail %s", what, consequence, word);
	return NULL;
}

/* Until it has compared the store with the one it last had, it cannot warn of a change. */
static bool
is_checking_store(const json_t *status)
{
	const json_t *store = json_object_get(status, "store");

	return get_bool(store, "ok") && json_is_false(json_object_get(store, "checked"));
}

void
supervisor_warn_of_store(const json_t *status)
{
	const char *warning = get_str(json_object_get(status, "store"), "warning");

	if (warning)
		print_warning("%s", warning);
}

json_t *
supervisor_await_workers(struct ctl *ctl, bool strict, GError **err)
{
	for (int64_t began = steady_now();;
	    sleep_unless_interrupted(CLAMP((steady_now() - began) / 4, 2, POLL_MAX))) {
		g_autoptr(json_t) status = supervisor_status(ctl, NULL);
		bool starting = get_bool(status, "storing_file");
		json_t *w;
		size_t i;

		if (!status || get_bool(status, "stopping"))
			return fail_with_log(ctl, err, "the supervisor did not stay up",
			    get_bool(status, "max_crashes_exceeded") ?
				"it reached max-crashes" :
				"it has stopped or is silent");
		json_array_foreach (json_object_get(status, "workers"), i, w) {
			bool crashed = get_int(w, "crash_count", 0) > 0;

			starting |= !crashed && str_is(w, "state", "starting");
			if (!strict || !crashed || str_is(w, "state", "running"))
				continue;

			g_autofree char *what = g_strdup_printf(
			    "pool %s is not up: %s", get_str(w, "pool"), get_str(w, "last_error"));

			return fail_with_log(
			    ctl, err, what, "the supervisor runs, and tries again");
		}
		if (!starting &&
		    !(is_checking_store(status) && steady_now() - began < CHECK_TIMEOUT))
			return g_steal_pointer(&status);
	}
}

/* These were accepted under other settings, so whoever changed those may not expect it. */
void
supervisor_warn_of_shell_jobs(struct ctl *ctl, const json_t *status)
{
	if (!get_bool(json_object_get(status, "store"), "ok") ||
	    get_bool(json_object_get(status, "settings"), "allow_shell_jobs"))
		return;

	g_autoptr(json_t) report = client_query(&ctl->client, "doctor", NULL, NULL);
	json_t *check;
	size_t i;

	json_array_foreach (json_object_get(report, "checks"), i, check) {
		g_auto(GStrv) findings = g_strsplit(get_str(check, "message"), "\n", 0);

		for (char **finding = findings; *finding; finding++)
			if (g_str_has_suffix(*finding, " restart --allow-shell-jobs"))
				print_warning("%s", *finding);
	}
}
