/* The approve and reject commands, which answer the gate at which a job is paused. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/job_ids.h"
#include "ctl/ui/output.h"
#include "proto/requests.h"

static void
show_answer(struct ctl *ctl, const json_t *result)
{
	print_line("%s job %" PRId64 "; it is now %s",
	    g_str_equal(ctl->command->name, "approve") ? "approved" : "rejected",
	    get_int(result, "id", 0), get_str(result, "state"));
}

static bool
run_answer(struct ctl *ctl, GError **err)
{
	const char *method = ctl->command->name, *job = g_getenv("DROVER_JOB_ID");

	if (!parse_job_id(ctl, err))
		return false;
	if (job && *job)
		return fail(err, ERR_FORBIDDEN,
		    "%s is refused inside a job (DROVER_JOB_ID is set), since a gate is for a "
		    "person to answer; run it from your own shell",
		    method);
	return show_result(
	    ctl, client_change(&ctl->client, method, ctl->options, err), show_answer);
}

const struct command cmd_approve = {
	.name = "approve",
	.group = GROUP_WORKFLOWS,
	.summary = "let a paused job through its gate",
	.usage = "ID [--gate NAME] [-m TEXT]",
	.details = "The job runs again from the top, past the steps that it has finished.",
	.example = "droverctl approve 42 -m 'staging looks good'",
	.options = FIELD_TABLES(gate_answer_fields),
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_JOB,
	.run = run_answer,
};

const struct command cmd_reject = {
	.name = "reject",
	.group = GROUP_WORKFLOWS,
	.summary = "cancel a job that is paused at a gate",
	.usage = "ID [--gate NAME] [-m TEXT]",
	.example = "droverctl reject 42 -m 'not on a Friday'",
	.options = FIELD_TABLES(gate_answer_fields),
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_JOB,
	.run = run_answer,
};
