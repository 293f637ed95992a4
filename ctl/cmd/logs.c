/* The logs command, which prints a job's output.  The work is done in common/follow.c. */
#include "ctl/common/follow.h"
#include "ctl/common/job_ids.h"
#include "proto/requests.h"

static const struct field follow_fields[] = {
	{ "follow", FIELD_BOOL, NULL, "go on printing until the job has finished", .letter = 'f' },
	{ 0 },
};

static bool
run_logs(struct ctl *ctl, GError **err)
{
	return parse_job_id(ctl, err) &&
	    follow_logs(ctl, get_int(ctl->options, "id", 0), get_int(ctl->options, "attempt", 0),
		get_bool(ctl->options, "follow"), err);
}

const struct command cmd_logs = {
	.name = "logs",
	.group = GROUP_JOBS,
	.summary = "print a job's output",
	.usage = "ID [-f] [--attempt N]",
	.details = "Its stdout goes to stdout and its stderr to stderr, byte for byte.",
	.example = "droverctl logs 42 -f",
	.options = FIELD_TABLES(follow_fields, logs_fields),
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_JOB,
	.run = run_logs,
};
