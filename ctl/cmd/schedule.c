/* The commands that change a schedule.  Those that show one are in schedule_show.c. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/jobspec.h"
#include "ctl/ui/output.h"
#include "ctl/ui/schedule_view.h"
#include "proto/job.h"
#include "proto/requests.h"
#include "proto/schedule.h"

static void
show_change(struct ctl *ctl, const json_t *schedule)
{
	g_autofree char *next = schedule_next_text(schedule, true);

	if (get_bool(schedule, "dry_run"))
		schedule_print(schedule);
	else if (get_bool(schedule, "paused"))
		print_line("schedule %s is paused", get_str(schedule, "name"));
	else
		print_line("schedule %s (%s, %s); next: %s", get_str(schedule, "name"),
		    get_str(schedule, "expr"), get_str(schedule, "tz"), next);
}

static bool
run_set(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) args = jobspec_options(ctl);

	json_object_update_missing(args, ctl->options);
	set_str(args, "name", ctl_operand(ctl, 0));
	set_str(args, "expr", ctl_operand(ctl, 1));
	if (!fields_check(ctl->command->options, args, err) || !schedule_check(args, err))
		return false;

	json_t *result = client_change(&ctl->client, "schedule.set", args, err);

	print_result_warning(result);
	return show_result(ctl, result, show_change);
}

static bool
change_schedule(
    struct ctl *ctl, const char *method, void (*show)(struct ctl *, const json_t *), GError **err)
{
	set_str(ctl->options, "name", ctl_operand(ctl, 0));

	json_t *result = client_change(&ctl->client, method, ctl->options, err);

	print_result_warning(result);
	return show_result(ctl, result, show);
}

static bool
run_pause(struct ctl *ctl, GError **err)
{
	return change_schedule(ctl, "schedule.pause", show_change, err);
}

static bool
run_resume(struct ctl *ctl, GError **err)
{
	return change_schedule(ctl, "schedule.resume", show_change, err);
}

static void
show_job(struct ctl *ctl, const json_t *result)
{
	if (get_bool(result, "coalesced"))
		print_note(
		    "no job was added: this one is unfinished, and the schedule allows no more");
	print_line("%" PRId64, get_int(result, "id", 0));
}

static bool
run_now(struct ctl *ctl, GError **err)
{
	return change_schedule(ctl, "schedule.run", show_job, err);
}

static void
show_removed(struct ctl *ctl, const json_t *result)
{
	print_line("schedule %s removed", get_str(result, "name"));
}

static bool
run_remove(struct ctl *ctl, GError **err)
{
	return change_schedule(ctl, "schedule.remove", show_removed, err);
}

#define TAKES_ONE_SCHEDULE \
	.group = GROUP_SCHEDULES, .usage = "NAME", .options = FIELD_TABLES(schedule_name_fields), \
	.min_operands = 1, .max_operands = 1, .operand = OPERAND_SCHEDULE

const struct command cmd_schedule_set = {
	.name = "schedule set",
	.group = GROUP_SCHEDULES,
	.summary = "create or replace a schedule",
	.usage = "NAME 'EXPR' [OPTION]... -- PROGRAM [ARG]...\n"
		 "NAME 'EXPR' [OPTION]... --shell COMMAND|--url URL|--task TASK",
	.details = "EXPR is cron's five fields in quotes, or a word such as @hourly, @reboot, or "
		   "'@every D'. Each tick submits a job with the schedule's name. Unlike "
		   "submit's, it has one attempt and starts in the home directory, unless options "
		   "say otherwise.",
	.example =
	    "droverctl schedule set backup '30 2 * * *' --expect-success 26h -- /srv/backup\n"
	    "droverctl schedule set ping '@every 30s' --url https://example.org/health",
	.options =
	    FIELD_TABLES(schedule_time_fields, schedule_policy_fields, job_fields, dry_run_fields),
	.min_operands = 2,
	.max_operands = 2,
	.operand = OPERAND_SCHEDULE,
	.if_too_many = "put the expression in quotes, and a program after \"--\"",
	.takes_program = true,
	.run = run_set,
};

const struct command cmd_schedule_pause = {
	.name = "schedule pause",
	.summary = "stop a schedule from making jobs",
	.example = "droverctl schedule pause backup",
	.run = run_pause,
	TAKES_ONE_SCHEDULE,
};

const struct command cmd_schedule_resume = {
	.name = "schedule resume",
	.summary = "let a paused schedule make jobs again",
	.details = "The ticks that passed meanwhile are recorded as skipped, and do not run.",
	.example = "droverctl schedule resume backup",
	.run = run_resume,
	TAKES_ONE_SCHEDULE,
};

const struct command cmd_schedule_run = {
	.name = "schedule run",
	.summary = "submit a schedule's job now, and print its id",
	.details = "This works on a paused schedule too, and leaves its next tick as it is. If "
		   "--overlap allows no further job, the id is that of the unfinished one.",
	.example = "droverctl logs -f \"$(droverctl schedule run backup)\"",
	.run = run_now,
	TAKES_ONE_SCHEDULE,
};

const struct command cmd_schedule_remove = {
	.name = "schedule remove",
	.summary = "delete a schedule and its list of runs",
	.details = "The jobs that it has made stay, and unfinished ones continue.",
	.example = "droverctl schedule remove backup",
	.run = run_remove,
	TAKES_ONE_SCHEDULE,
};
