/* The restart and reload commands.  Both return once the new workers are up. */
#include "ctl/common/ctl.h"
#include "ctl/common/supervisor.h"
#include "ctl/ui/output.h"
#include "proto/requests.h"
#include "proto/settings.h"

static void
show_restarted(struct ctl *ctl, const json_t *status)
{
	const char *pool = get_str(ctl->options, "pool");
	int draining = 0;
	json_t *w;
	size_t i;

	json_array_foreach (json_object_get(status, "workers"), i, w)
		draining += str_is(w, "state", "draining") && get_int(w, "running_jobs", 0) > 0;
	if (pool)
		print_line("replaced the workers of pool %s", pool);
	else
		print_line("restarted: Drover %s, as pid %d", get_str(status, "version"),
		    (int)get_int(status, "supervisor_pid", 0));
	if (draining > 0)
		print_line("%d old worker%s will exit when running jobs have ended", draining,
		    plural(draining));
}

static bool
run_restart(struct ctl *ctl, GError **err)
{
	if (!settings_check_flags(ctl->options, err))
		return false;

	g_autoptr(json_t) result = client_change(&ctl->client, "restart", ctl->options, err);

	if (!result)
		return false;
	/* A new connection waits in the socket's backlog for the new program. */
	client_disconnect(&ctl->client);

	json_t *status = supervisor_await_workers(ctl, true, err);

	supervisor_warn_of_store(status);
	supervisor_warn_of_shell_jobs(ctl, status);
	return show_result(ctl, status, show_restarted);
}

const struct command cmd_restart = {
	.name = "restart",
	.group = GROUP_SUPERVISOR,
	.summary = "hand over to the installed binary, losing no job",
	.details =
	    "The pid stays the same, earlier flags are kept, and running jobs continue in their "
	    "old workers, which exit when they have drained. If the new binary or the "
	    "settings are bad, nothing changes.",
	.example = "droverctl restart --concurrency 8\ndroverctl restart --pool video",
	.options = FIELD_TABLES(restart_fields, SETTINGS),
	.run = run_restart,
};

/* Prints a line for each section in one of the reply's lists, and returns how many. */
static size_t
show_changes(const json_t *result, const char *list, const char *verb)
{
	const json_t *changes = json_object_get(result, list);
	json_t *change;
	size_t i;

	json_array_foreach (changes, i, change) {
		const char *name = get_str(change, "name");
		g_autofree char *keys = join_strings(json_object_get(change, "keys"), ", ");
		bool has_keys = keys && *keys;

		print_line("%s [%s%s%s]%s%s", verb, get_str(change, "kind"), name ? " " : "",
		    name ? name : "", has_keys ? ": " : "", has_keys ? keys : "");
	}
	return json_array_size(changes);
}

static void
show_reloaded(struct ctl *ctl, const json_t *result)
{
	static const struct {
		const char *list, *would;
	} lists[] = { { "added", "would add" }, { "changed", "would change" },
		{ "restarted", "would restart" }, { "removed", "would remove" } };
	const char *file = get_str(result, "config");
	g_autofree char *later = join_strings(json_object_get(result, "needs_restart"), " and ");
	g_autofree char *self = ctl_command_prefix(ctl);
	bool dry_run = get_bool(result, "dry_run");
	size_t changes = 0, i;
	json_t *warning;

	if (!dry_run)
		print_line(
		    "reloaded %s", file ? file : "the defaults: there is no configuration file");
	for (i = 0; i < G_N_ELEMENTS(lists); i++)
		changes +=
		    show_changes(result, lists[i].list, dry_run ? lists[i].would : lists[i].list);
	if (dry_run && changes == 0)
		print_line("a reload would change nothing");
	json_array_foreach (json_object_get(result, "warnings"), i, warning)
		print_warning("%s", json_string_value(warning));
	if (later && *later)
		print_warning("the change to %s needs a restart: %s restart", later, self);
}

static const struct field wait_option[] = {
	{ "wait", FIELD_BOOL, NULL, "wait until the services are ready, and fail if one is not" },
	{ 0 },
};

static bool
await_services(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) args = json_pack("{sb}", "all", true);
	g_autoptr(json_t) result = client_query(&ctl->client, "service.wait", args, err);

	return result != NULL;
}

static bool
run_reload(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) args = ctl_options_in(ctl, dry_run_fields);
	json_t *result = client_query(&ctl->client, "reload", args, err);

	/* Wait, so that the user's next command finds the new workers running. */
	if (get_bool(result, "reloaded"))
		json_decref(supervisor_await_workers(ctl, false, NULL));
	if (get_bool(result, "reloaded") && get_bool(ctl->options, "wait") &&
	    !await_services(ctl, err)) {
		g_prefix_error(err, "reloaded, but ");
		if (!ctl->json)
			show_reloaded(ctl, result);
		g_clear_pointer(&result, json_decref);
	}
	return show_result(ctl, result, show_reloaded);
}

const struct command cmd_reload = {
	.name = "reload",
	.group = GROUP_SUPERVISOR,
	.summary = "apply changes to the configuration file",
	.details = "No running job is harmed, and a bad file changes nothing. Flags and variables "
		   "that the supervisor was started with still override the file.",
	.example = "droverctl reload --dry-run\ndroverctl reload",
	.options = FIELD_TABLES(dry_run_fields, wait_option),
	.run = run_reload,
};
