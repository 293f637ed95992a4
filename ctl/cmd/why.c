/* The why command, which prints the supervisor's explanation of why jobs are not running. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/job_ids.h"
#include "ctl/ui/output.h"

static void
show_one(struct ctl *ctl, const json_t *why)
{
	const char *state = get_str(why, "state"), *reason = get_str(why, "reason");

	if (str_is(why, "reason", state) || str_is(why, "reason", "finished"))
		print_line("job %" PRId64 " is %s", get_int(why, "id", 0), state);
	else
		print_line("job %" PRId64 " is %s (%s)", get_int(why, "id", 0), state, reason);
	print_line("  %s", get_str(why, "message"));
}

static void
show_groups(struct ctl *ctl, const json_t *result)
{
	const json_t *groups = json_object_get(result, "groups");
	json_t *group;
	size_t i;

	if (json_array_size(groups) == 0)
		print_line("No job is waiting for anything.");
	json_array_foreach (groups, i, group) {
		int64_t count = get_int(group, "count", 0), id = get_int(group, "id", 0);

		if (id)
			print_line("%s: %" PRId64 " job%s, %s %" PRId64, get_str(group, "reason"),
			    count, plural(count), count == 1 ? "id" : "such as", id);
		else
			print_line("%s:", get_str(group, "reason"));
		print_line("  %s", get_str(group, "message"));
	}
}

static bool
run_why(struct ctl *ctl, GError **err)
{
	bool one = ctl->operands->len > 0;

	return (!one || parse_job_id(ctl, err)) &&
	    show_result(ctl, client_query(&ctl->client, "why", ctl->options, err),
		one ? show_one : show_groups);
}

const struct command cmd_why = {
	.name = "why",
	.group = GROUP_DIAGNOSIS,
	.summary = "say what a job waits for, and what would free it",
	.usage = "[ID]",
	.details = "With no id, all unfinished jobs that are not running, grouped by reason.",
	.example = "droverctl why 42",
	.max_operands = 1,
	.operand = OPERAND_JOB,
	.run = run_why,
};
