/* The queue commands: list, pause, resume and set. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/ui/cells.h"
#include "ctl/ui/table.h"
#include "proto/requests.h"

static void
show_queues(struct ctl *ctl, const json_t *result)
{
	static const struct column columns[] = { QUEUE_COLUMNS, { 0 } };
	g_autoptr(table_t) table = table_new(columns);
	json_t *queue;
	size_t i;

	json_array_foreach (json_object_get(result, "queues"), i, queue)
		queue_add_counts(table, queue);
	table_print_or(table, "no queue has jobs or limits");
}

static bool
run_list(struct ctl *ctl, GError **err)
{
	return show_result(ctl, client_query(&ctl->client, "queue.list", NULL, err), show_queues);
}

static void
show_queue(struct ctl *ctl, const json_t *queue)
{
	g_autofree char *limits = queue_limits_text(queue);

	print_line("queue %s: %s%s", get_str(queue, "queue"),
	    get_bool(queue, "paused") ? "" : "active, ", *limits ? limits : "no limits");
	print_result_warning(queue);
}

static bool
run_change(struct ctl *ctl, GError **err)
{
	g_autofree char *method = g_strdelimit(g_strdup(ctl->command->name), " ", '.');

	return ctl_parse_operand(ctl, queue_fields, "queue", err) &&
	    show_result(ctl, client_change(&ctl->client, method, ctl->options, err), show_queue);
}

static bool
run_set(struct ctl *ctl, GError **err)
{
	if (json_object_size(ctl->options) == 0)
		return ctl_usage_error(ctl, err,
		    "nothing to set: give --max-running or --rate, or --group-max-running or "
		    "--group-rate");
	return run_change(ctl, err);
}

const struct command cmd_queue_list = {
	.name = "queue list",
	.group = GROUP_QUEUES,
	.summary = "list the queues, their jobs and their limits",
	.details = "HELD counts the jobs that are delayed, blocked or paused.",
	.example = "droverctl queue list",
	.run = run_list,
};

const struct command cmd_queue_pause = {
	.name = "queue pause",
	.group = GROUP_QUEUES,
	.summary = "start no more of a queue's jobs, on any host",
	.usage = "QUEUE [--for D] [-m WHY]",
	.details = "Running jobs continue, and submits are still stored.",
	.example = "droverctl queue pause default\n"
		   "droverctl queue pause mail --for 2h -m 'the provider is down'",
	.options = FIELD_TABLES(queue_pause_fields),
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_QUEUE,
	.run = run_change,
};

const struct command cmd_queue_resume = {
	.name = "queue resume",
	.group = GROUP_QUEUES,
	.summary = "let a paused queue's jobs start",
	.usage = "QUEUE",
	.example = "droverctl queue resume default",
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_QUEUE,
	.run = run_change,
};

const struct command cmd_queue_set = {
	.name = "queue set",
	.group = GROUP_QUEUES,
	.summary = "limit how many of a queue's jobs run, or how often",
	.usage = "QUEUE [--max-running N|none] [--rate N/D|none]\n"
		 "QUEUE [--group-max-running N|none] [--group-rate N/D|none]",
	.details = "A limit that is not named stays as it is.  Jobs without --group are one group.",
	.example = "droverctl queue set mail --max-running 2 --rate 100/1m",
	.options = FIELD_TABLES(queue_limit_fields),
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_QUEUE,
	.run = run_set,
};
