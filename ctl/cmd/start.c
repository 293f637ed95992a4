/*
 * The start command.  It runs drover-supervisord in a session of its own, and reads a pipe on which
 * the supervisor reports warnings, errors and finally "ready".
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/common/supervisor.h"
#include "ctl/ui/output.h"
#include "proto/files/dir.h"
#include "proto/settings.h"

#define SUPERVISORD "drover-supervisord"
#define REPORT_FD 3

static char *
find_supervisord(void)
{
	g_autofree char *folder = dir_of_programs();
	g_autofree char *beside = g_build_filename(folder, SUPERVISORD, NULL);
	char *on_path = access(beside, F_OK) == 0 ? NULL : g_find_program_in_path(SUPERVISORD);

	return on_path ? on_path : g_steal_pointer(&beside);
}

/*
 * Starts the supervisor with the report pipe as descriptor 3.  The pipe is also its stderr until it
 * opens its log, so that we see errors from the dynamic loader.
 */
static pid_t
spawn_detached(const struct ctl *ctl, int report, GError **err)
{
	g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attr;
	pid_t pid;

	g_ptr_array_add(argv, find_supervisord());
	g_ptr_array_add(argv, g_strdup("--dir"));
	g_ptr_array_add(argv, g_strdup(ctl->dir));
	settings_to_argv(ctl->options, argv);
	g_ptr_array_add(argv, g_strdup("--detached"));
	g_ptr_array_add(argv, NULL);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, report, STDERR_FILENO);
	posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, REPORT_FD);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO);

	int error = posix_spawn(&pid, argv->pdata[0], &files, &attr, (char **)argv->pdata, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attr);
	if (error == 0)
		return pid;
	fail(err, ERR_INTERNAL, "cannot run %s: %s; install it beside droverctl",
	    (char *)argv->pdata[0], g_strerror(error));
	return -1;
}

/* Collects the supervisor's warnings, and apart its other messages.  Returns true at "ready". */
static bool
read_report(int fd, json_t *warnings, GString *messages)
{
	FILE *report = fdopen(fd, "r");
	g_autofree char *line = NULL;
	size_t size = 0;
	bool ready = false;

	if (!report)
		g_error("fdopen: %s", g_strerror(errno)); /* only for lack of memory */
	while (!ready && getline(&line, &size, report) > 0) {
		ready = strcmp(g_strchomp(line), "ready") == 0;
		if (g_str_has_prefix(line, "warning: "))
			json_array_append_new(warnings, value_str(line + strlen("warning: ")));
		else
			g_string_append_printf(messages, "%s%s", messages->len ? "; " : "",
			    line + (g_str_has_prefix(line, "error: ") ? strlen("error: ") : 0));
	}
	fclose(report);
	return ready;
}

/* Starts the supervisor and waits until it is ready.  Fails with wrong_state if another runs. */
static bool
launch(const struct ctl *ctl, json_t *warnings, GError **err)
{
	g_autoptr(GString) messages = g_string_new(NULL);
	int ends[2], status = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, ERR_INTERNAL, "cannot make a pipe: %s", g_strerror(errno));
	signal(SIGCHLD, SIG_DFL);

	pid_t pid = spawn_detached(ctl, ends[1], err);

	close(ends[1]);

	bool ready = read_report(ends[0], warnings, messages);

	for (size_t i = 0; i < json_array_size(warnings); i++)
		print_warning("%s", json_string_value(json_array_get(warnings, i)));
	if (ready || pid < 0)
		return ready;
	waitpid(pid, &status, 0);
	if (messages->len == 0)
		return fail(err, ERR_INTERNAL, SUPERVISORD " died as it started; see %s/" LOG_FILE,
		    ctl->dir);
	return fail(err,
	    WEXITSTATUS(status) == EXIT_SETTINGS ? ERR_INVALID :
		WEXITSTATUS(status) == EXIT_HELD ? ERR_WRONG_STATE :
						   ERR_INTERNAL,
	    "%s", messages->str);
}

static bool
same_setting(const struct field *f, const char *wanted, const json_t *running)
{
	g_autofree char *text = setting_text(f, running);

	if (!running)
		return strcmp(wanted, "none") == 0 || strcmp(wanted, "sqlite") == 0;
	return strcmp(wanted, text) == 0;
}

/* Fails if the running supervisor is stopping, or has other settings than those that were given. */
static bool
check_running_settings(const struct ctl *ctl, const json_t *status, GError **err)
{
	g_autoptr(json_t) given = json_deep_copy(ctl->options);
	g_autofree char *self = ctl_command_prefix(ctl);
	const char *key;
	json_t *value;

	if (get_bool(status, "stopping"))
		return fail(err, ERR_WRONG_STATE,
		    "the supervisor in %s is stopping; wait for that first: %s stop", ctl->dir,
		    self);
	if (!settings_from_env(given, NULL, err))
		return false;
	settings_split_queues(given);
	json_object_foreach (given, key, value) {
		const struct field *f = field_by_key(FIELD_TABLES(SETTINGS), key);
		const json_t *running = json_object_get(json_object_get(status, "settings"), key);
		g_autofree char *option = field_option(f);
		g_autofree char *wanted = setting_text(f, value);
		g_autofree char *word = text_shell_word(wanted);
		g_autofree char *actual = setting_text(f, running);

		if (!same_setting(f, wanted, running))
			return fail(err, ERR_WRONG_STATE,
			    "already running, but %s is %s and not %s; to change that: %s restart "
			    "--%s=%s",
			    option, actual, wanted, self, option, word);
	}
	return true;
}

/* A supervisor started by hand would take the directory from the enabled unit that serves it. */
static bool
check_not_under_systemd(const struct ctl *ctl, GError **err)
{
	char *argv[] = { "systemctl", "is-enabled", "--quiet", "drover.service", NULL };
	int status;

	if (strcmp(ctl->dir, SYSTEM_DIR) != 0 || access("/run/systemd/system", F_OK) < 0 ||
	    !g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
		NULL, NULL, NULL, &status, NULL) ||
	    status != 0)
		return true;
	return fail(err, ERR_WRONG_STATE,
	    "systemd manages the supervisor in %s; start it with: systemctl start drover",
	    ctl->dir);
}

/* Starts a supervisor, unless one is running: then *existing is set to its status. */
static bool
ensure_running(struct ctl *ctl, json_t **existing, json_t *warnings, GError **err)
{
	g_autoptr(GError) why = NULL;

	*existing = client_query(&ctl->client, "status", NULL, &why);
	if (g_error_matches(why, DROVER_ERROR, ERR_NOT_RUNNING)) {
		g_clear_error(&why);
		if (!check_not_under_systemd(ctl, err))
			return false;
		if (launch(ctl, warnings, &why))
			return true;
		if (why->code == ERR_WRONG_STATE)
			*existing = supervisor_status(ctl, NULL);
	}
	if (*existing)
		return check_running_settings(ctl, *existing, err);
	g_propagate_error(err, g_steal_pointer(&why));
	return false;
}

static void
show_started(struct ctl *ctl, const json_t *status)
{
	print_line("%s in %s, as pid %d",
	    get_bool(status, "already_running") ? "already running" : "started", ctl->dir,
	    (int)get_int(status, "supervisor_pid", 0));
	if (!get_bool(json_object_get(status, "store"), "ok"))
		print_warning("the store is away (%s); the supervisor keeps trying",
		    get_str(json_object_get(status, "store"), "error"));
}

static bool
run_start(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) existing = NULL, warned = json_array();

	if (!settings_check_flags(ctl->options, err) ||
	    !ensure_running(ctl, &existing, warned, err))
		return false;

	json_t *status = supervisor_await_workers(ctl, !existing, err);
	const char *of_store = get_str(json_object_get(status, "store"), "warning");

	/* The store may have been compared before the supervisor was ready, or after. */
	if (of_store && !list_has(warned, of_store))
		supervisor_warn_of_store(status);
	supervisor_warn_of_shell_jobs(ctl, status);
	if (status)
		set_bool(status, "already_running", existing);
	return show_result(ctl, status, show_started);
}

const struct command cmd_start = {
	.name = "start",
	.group = GROUP_SUPERVISOR,
	.summary = "start the supervisor and its workers",
	.details = "Returns when they are up. Settings also come from DROVER_* variables and from "
		   "drover.conf. If it already runs, nothing changes, and the exit status is 4 if "
		   "the settings given are not its own.",
	.example = "droverctl start --concurrency 4 --allow-shell-jobs",
	.options = FIELD_TABLES(SETTINGS),
	.run = run_start,
};
