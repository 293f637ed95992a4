/* The service commands: list, start, stop, restart and signal. */
#include "proto/service.h"
#include "ctl/common/ctl.h"
#include "ctl/ui/service_view.h"

static bool
show_services(const struct ctl *ctl, json_t *reply)
{
	g_autoptr(json_t) result = reply;
	const json_t *services = json_object_get(result, "services");

	if (result && !ctl->json)
		services_print(services);
	for (size_t i = 0; ctl->json && i < json_array_size(services); i++)
		print_json(json_array_get(services, i));
	return reply != NULL;
}

static bool
run_list(struct ctl *ctl, GError **err)
{
	return show_services(ctl, client_query(&ctl->client, "service.list", NULL, err));
}

static bool
run_change(struct ctl *ctl, GError **err)
{
	g_autofree char *method = g_strdelimit(g_strdup(ctl->command->name), " ", '.');
	const struct field *names = field_by_key(FIELD_TABLES(service_names_fields), "names");

	if (get_bool(ctl->options, "all") == (ctl->operands->len > 0))
		return ctl_usage_error(ctl, err, "either name some services or give --all");
	for (unsigned i = 0; i < ctl->operands->len; i++)
		if (!field_parse(names, ctl_operand(ctl, i), NULL, ctl->options, err))
			return false;
	return show_services(ctl, client_change(&ctl->client, method, ctl->options, err));
}

static void
show_signalled(struct ctl *ctl, const json_t *result)
{
	const json_t *list = json_object_get(result, "pids");
	g_autofree char *pids = join_strings(list, ", ");

	print_line("sent %s to %s (pid%s %s)", ctl_operand(ctl, 1), get_str(result, "name"),
	    plural((int64_t)json_array_size(list)), pids);
}

static bool
run_signal(struct ctl *ctl, GError **err)
{
	set_str(ctl->options, "name", ctl_operand(ctl, 0));
	set_str(ctl->options, "signal", ctl_operand(ctl, 1));
	return show_result(
	    ctl, client_change(&ctl->client, "service.signal", ctl->options, err), show_signalled);
}

const struct command cmd_service_list = {
	.name = "service list",
	.group = GROUP_SERVICES,
	.summary = "list the services and their instances",
	.details = "A service is a [service NAME] in the file; see drover.conf(5).",
	.example = "droverctl service list",
	.run = run_list,
};

const struct command cmd_service_start = {
	.name = "service start",
	.group = GROUP_SERVICES,
	.summary = "start services, and wait until they are ready",
	.usage = "NAME...\n--all",
	.details = "If one does not become ready, shows its last output and exits with status 1.",
	.example = "droverctl service start web",
	.options = FIELD_TABLES(service_names_fields),
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_SERVICE,
	.run = run_change,
};

const struct command cmd_service_stop = {
	.name = "service stop",
	.group = GROUP_SERVICES,
	.summary = "stop services, and wait until their processes are gone",
	.usage = "NAME...\n--all",
	.details = "They stay stopped until service start, or until the supervisor is stopped and "
		   "started.",
	.example = "droverctl service stop web",
	.options = FIELD_TABLES(service_names_fields),
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_SERVICE,
	.run = run_change,
};

const struct command cmd_service_restart = {
	.name = "service restart",
	.group = GROUP_SERVICES,
	.summary = "restart services, one instance at a time",
	.usage = "NAME...\n--all",
	.details = "If an instance does not become ready, leaves the rest running, shows its last "
		   "output and exits with status 1.",
	.example = "droverctl service restart web",
	.options = FIELD_TABLES(service_names_fields),
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_SERVICE,
	.run = run_change,
};

const struct command cmd_service_signal = {
	.name = "service signal",
	.group = GROUP_SERVICES,
	.summary = "send a signal to each instance's main process",
	.usage = "NAME SIGNAL",
	.example = "droverctl service signal web HUP",
	.min_operands = 2,
	.max_operands = 2,
	.operand = OPERAND_SERVICE,
	.run = run_signal,
};
