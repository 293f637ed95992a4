/* The alert commands: list and test. */
#include "ctl/common/ctl.h"
#include "ctl/ui/table.h"
#include "proto/requests.h"

static void
show_alerts(const json_t *alerts)
{
	static const struct column columns[] = { { "NAME", COLUMN_SHRINKS }, { "VIA" },
		{ "TO", COLUMN_SHRINKS }, { "ON", COLUMN_SHRINKS }, { 0 } };
	g_autoptr(table_t) table = table_new(columns);

	for (size_t i = 0; i < json_array_size(alerts); i++) {
		const json_t *alert = json_array_get(alerts, i);
		g_autofree char *events = join_strings(json_object_get(alert, "on"), ",");

		table_text(table, get_str(alert, "name"));
		table_text(table, get_str(alert, "via"));
		table_text(table, get_str(alert, "to"));
		table_text(table, events);
	}
	table_print_or(table, "there is no [alert] section; see drover.conf(5)");
}

static bool
run_list(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) result = client_query(&ctl->client, "alert.list", NULL, err);
	const json_t *alerts = json_object_get(result, "alerts");

	for (size_t i = 0; ctl->json && i < json_array_size(alerts); i++)
		print_json(json_array_get(alerts, i));
	if (result && !ctl->json)
		show_alerts(alerts);
	return result != NULL;
}

static void
show_test(struct ctl *ctl, const json_t *result)
{
	const char *how = "its command succeeded";

	if (str_is(result, "via", "mail"))
		how = "sendmail took the mail; check that it arrives";
	else if (str_is(result, "via", "url"))
		how = "the server accepted it";
	print_line("sent alert %s in %s: %s", get_str(result, "name"),
	    duration_text(get_int(result, "duration_ms", 0)).s, how);
}

static bool
run_test(struct ctl *ctl, GError **err)
{
	return ctl_parse_operand(ctl, alert_name_fields, "name", err) &&
	    show_result(
		ctl, client_change(&ctl->client, "alert.test", ctl->options, err), show_test);
}

const struct command cmd_alert_list = {
	.name = "alert list",
	.group = GROUP_DIAGNOSIS,
	.summary = "list this host's alerts",
	.details = "Of a URL, only the host is shown.",
	.example = "droverctl alert list",
	.run = run_list,
};

const struct command cmd_alert_test = {
	.name = "alert test",
	.group = GROUP_DIAGNOSIS,
	.summary = "send a test message to an [alert]",
	.usage = "NAME",
	.details = "It is tried once. Exits 1, with the cause, if it was not delivered.",
	.example = "droverctl alert test ops",
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_ALERT,
	.run = run_test,
};
