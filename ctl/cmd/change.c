/* cancel, retry, edit, delete and prune: each changes some jobs, and prints how many. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/job_ids.h"
#include "ctl/ui/output.h"
#include "proto/requests.h"

static bool
change_jobs(struct ctl *ctl, const char *verb, const char *past_tense, GError **err)
{
	g_autoptr(json_t) result =
	    client_change(&ctl->client, ctl->command->name, ctl->options, err);
	int64_t count = get_int(result, "count", 0), skipped = get_int(result, "skipped", 0);

	if (!result)
		return false;
	if (ctl->json) {
		print_json(result);
		return true;
	}
	if (get_bool(ctl->options, "dry_run"))
		print_line("would %s %" PRId64 " job%s", verb, count, plural(count));
	else
		print_line("%s %" PRId64 " job%s", past_tense, count, plural(count));
	if (get_str(result, "warning") && skipped > 0)
		print_note("skipped %" PRId64 ": %s", skipped, get_str(result, "warning"));
	else if (get_str(result, "warning"))
		print_note("%s", get_str(result, "warning"));
	else if (skipped > 0)
		print_note(
		    "skipped %" PRId64
		    " whose parent is still dead or cancelled, or whose idempotency key or lock "
		    "another job now has; retry one by its id to see which",
		    skipped);
	return true;
}

static bool
run_cancel(struct ctl *ctl, GError **err)
{
	return parse_job_ids_or_filters(ctl, err) && change_jobs(ctl, "cancel", "cancelled", err);
}

static bool
run_retry(struct ctl *ctl, GError **err)
{
	return parse_job_ids_or_filters(ctl, err) && change_jobs(ctl, "retry", "retried", err);
}

static bool
run_edit(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) changes = ctl_options_in(ctl, edit_fields);

	if (json_object_size(changes) == 0)
		return ctl_usage_error(
		    ctl, err, "nothing to change: give --set-queue, --set-priority or --now");
	return parse_job_ids_or_filters(ctl, err) && change_jobs(ctl, "edit", "edited", err);
}

static bool
run_delete(struct ctl *ctl, GError **err)
{
	return parse_job_ids(ctl, err) && change_jobs(ctl, "delete", "deleted", err);
}

static bool
run_prune(struct ctl *ctl, GError **err)
{
	return change_jobs(ctl, "prune", "pruned", err);
}

const struct command cmd_cancel = {
	.name = "cancel",
	.alias = "abandon",
	.group = GROUP_JOBS,
	.summary = "end jobs that have not finished",
	.usage = "ID... [-m WHY] [--timeout D]\nFILTERS [-m WHY] [--timeout D] [--dry-run]",
	.details = "Returns once their processes are gone and their locks are free.",
	.example = "droverctl cancel 42 -m 'wrong branch'\n"
		   "droverctl cancel --name sync --state waiting",
	.options = FIELD_TABLES(filter_fields, cancel_fields, dry_run_fields),
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_JOB,
	.run = run_cancel,
};

const struct command cmd_retry = {
	.name = "retry",
	.alias = "resume",
	.group = GROUP_JOBS,
	.summary = "run dead, cancelled or held jobs again",
	.usage = "ID... [--fresh|--from STEP] [--dependents]\n"
		 "FILTERS [--fresh|--from STEP] [--dependents] [--dry-run]",
	.details = "Their limits count from zero again. Steps that finished are not run again.",
	.example = "droverctl retry --state dead --since 2h",
	.options = FIELD_TABLES(filter_fields, retry_fields, dry_run_fields),
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_JOB,
	.run = run_retry,
};

const struct command cmd_edit = {
	.name = "edit",
	.group = GROUP_JOBS,
	.summary = "change the queue, priority or start of pending jobs",
	.usage = "ID... [--set-queue QUEUE] [--set-priority N] [--now]\n"
		 "FILTERS [--set-queue QUEUE] [--set-priority N] [--now] [--dry-run]",
	.details = "It is for jobs that are neither running nor finished.",
	.example = "droverctl edit 42 --set-priority -10 --now\n"
		   "droverctl edit --name thumbnail --set-queue slow",
	.options = FIELD_TABLES(filter_fields, edit_fields, dry_run_fields),
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_JOB,
	.run = run_edit,
};

const struct command cmd_delete = {
	.name = "delete",
	.group = GROUP_JOBS,
	.summary = "delete finished jobs and their output",
	.usage = "ID...",
	.example = "droverctl delete 41 42",
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_JOB,
	.run = run_delete,
};

const struct command cmd_prune = {
	.name = "prune",
	.group = GROUP_JOBS,
	.summary = "delete all jobs that finished long ago",
	.usage = "--older-than D [--dry-run]",
	.example = "droverctl prune --older-than 7d --dry-run",
	.options = FIELD_TABLES(prune_fields, dry_run_fields),
	.run = run_prune,
};
