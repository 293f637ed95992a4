/* The token commands: create, list and revoke. */
#include "proto/token.h"
#include "ctl/common/ctl.h"
#include "ctl/common/listing.h"
#include "ctl/ui/format.h"

static void
show_created(struct ctl *ctl, const json_t *result)
{
	print_line("%s", get_str(result, "token"));
	print_note("this is the only time that the token is shown");
}

static bool
run_create(struct ctl *ctl, GError **err)
{
	if (!get_str(ctl->options, "role"))
		return ctl_usage_error(ctl, err, "give --role: read, submit, work or operate");
	return ctl_parse_operand(ctl, token_name_fields, "name", err) &&
	    show_result(
		ctl, client_change(&ctl->client, "token.create", ctl->options, err), show_created);
}

static void
add_names(table_t *table, const json_t *list)
{
	g_autofree char *names = join_strings(list, ",");

	table_text(table, *names ? names : "all");
}

static void
add_token(table_t *table, const json_t *token)
{
	table_text(table, get_str(token, "name"));
	table_printf(table, "%s%s", get_str(token, "role"),
	    get_bool(token, "allow_shell_jobs") ? ", shell jobs" : "");
	add_names(table, json_object_get(token, "tasks"));
	add_names(table, json_object_get(token, "queues"));
	table_text(table,
	    get_bool(token, "expired") ? "expired" : local_text(get_time(token, "expires_at")).s);
	table_text(table, get_str(token, "created_by"));
}

static bool
run_list(struct ctl *ctl, GError **err)
{
	static const struct column columns[] = { { "NAME", COLUMN_SHRINKS }, { "ROLE" },
		{ "TASKS", COLUMN_SHRINKS }, { "QUEUES", COLUMN_SHRINKS }, { "EXPIRES" }, { "BY" },
		{ 0 } };
	static const struct listing listing = { "token.list", "tokens", columns, add_token,
		"there is no token" };

	return listing_print(ctl, &listing, err) >= 0;
}

static void
show_revoked(struct ctl *ctl, const json_t *result)
{
	print_line("revoked token %s", get_str(result, "name"));
}

static bool
run_revoke(struct ctl *ctl, GError **err)
{
	return ctl_parse_operand(ctl, token_name_fields, "name", err) &&
	    show_result(
		ctl, client_change(&ctl->client, "token.revoke", ctl->options, err), show_revoked);
}

const struct command cmd_token_create = {
	.name = "token create",
	.group = GROUP_SUPERVISOR,
	.summary = "make a token for a client or a worker on the network",
	.usage = "NAME --role ROLE [OPTION]...",
	.details = "It prints the token once; only its hash is stored. See drover-gateway(8).",
	.example = "droverctl token create shop --role submit --task mail",
	.options = FIELD_TABLES(token_create_fields),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_create,
};

const struct command cmd_token_list = {
	.name = "token list",
	.group = GROUP_SUPERVISOR,
	.summary = "list the tokens, and what each may do",
	.example = "droverctl token list",
	.run = run_list,
};

const struct command cmd_token_revoke = {
	.name = "token revoke",
	.group = GROUP_SUPERVISOR,
	.summary = "withdraw a token, and end its connections",
	.usage = "NAME",
	.example = "droverctl token revoke shop",
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_TOKEN,
	.run = run_revoke,
};
