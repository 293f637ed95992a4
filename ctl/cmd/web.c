/* The web command: a link that signs a browser in to the dashboard. */
#include "ctl/common/ctl.h"
#include "ctl/ui/output.h"
#include "proto/token.h"

static void
show_link(struct ctl *ctl, const json_t *result)
{
	print_line("%s", get_str(result, "url"));
	print_note("the link works once, within five minutes");
}

static void
show_stopped(struct ctl *ctl, const json_t *result)
{
	print_line("%sall browsers are signed out",
	    get_bool(result, "stopped") ? "the port is closing, and " : "");
}

static bool
wait_for_gateway(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) args = json_pack("{s[s]}", "names", GATEWAY_SERVICE);
	g_autoptr(json_t) result = client_query(&ctl->client, "service.wait", args, err);

	return result;
}

static bool
run_web(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) result = client_change(&ctl->client, "web", ctl->options, err);

	if (get_bool(ctl->options, "stop"))
		return show_result(ctl, g_steal_pointer(&result), show_stopped);
	return result && wait_for_gateway(ctl, err) &&
	    show_result(ctl, g_steal_pointer(&result), show_link);
}

const struct command cmd_web = {
	.name = "web",
	.group = GROUP_SUPERVISOR,
	.summary = "print a link that opens the dashboard",
	.usage = "[--read-only | --stop]",
	.details = "If http_listen is not set, it first opens a free port on loopback.",
	.example = "droverctl web",
	.options = FIELD_TABLES(web_fields),
	.run = run_web,
};
