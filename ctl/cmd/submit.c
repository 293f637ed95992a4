/* The submit command.  See common/batch_send.c for --batch and --each, and common/follow.c. */
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/common/batch_send.h"
#include "ctl/common/ctl.h"
#include "ctl/common/follow.h"
#include "ctl/common/in_job.h"
#include "ctl/common/interrupt.h"
#include "ctl/common/jobspec.h"
#include "ctl/ui/job_view.h"
#include "ctl/ui/output.h"
#include "proto/job.h"
#include "proto/requests.h"

static const struct field submit_fields[] = {
	{ "follow", FIELD_BOOL, NULL, "print its output as it comes, and exit as it does",
	    .letter = 'f' },
	{ "batch", FIELD_TEXT, "FILE|-", "submit a job for each line of JSON", .min = 1 },
	{ "each", FIELD_TEXT, "FILE|-", "submit a job for each line, which replaces {}", .min = 1 },
	{ "null", FIELD_BOOL, NULL, "for --each: NUL ends a line, as from find -print0",
	    .letter = '0' },
	{ 0 },
};

/* With none of these options, it was the task's defaults. */
static const char *
why_coalesced(const json_t *options)
{
	if (json_object_get(options, "debounce_ms"))
		return "it had not started, and takes these params but keeps its command";
	if (json_object_get(options, "max_waiting") || json_object_get(options, "max_pending"))
		return "this name is at its limit";
	return "this name is at its limit or is debounced";
}

static void
print_submit_notes(const struct ctl *ctl, const json_t *result, bool is_child)
{
	int64_t id = get_int(result, "id", 0);
	const char *state = get_str(result, "state");

	if (get_bool(result, "coalesced"))
		print_note("coalesced into job %" PRId64 " (%s): %s, so no job was added", id,
		    state, why_coalesced(ctl->options));
	if (get_bool(result, "duplicate") && !is_child)
		print_note("duplicate of job %" PRId64
			   " (%s): it has this idempotency key, so no job "
			   "was added",
		    id, state);
	print_result_warning(result);
}

static void
show_submitted(struct ctl *ctl, const json_t *result)
{
	const json_t *job = json_object_get(result, "job");

	if (!get_bool(ctl->options, "dry_run")) {
		print_line("%" PRId64, get_int(result, "id", 0));
		return;
	}
	print_line("Dry run: nothing was stored.");
	if (json_is_object(job)) {
		print_field("name", BOLD, get_str(job, "name"));
		print_field("state", PLAIN, get_str(result, "state"));
		job_print_spec(job);
	}
}

/* Whether standard input is a file with something in it, or a pipe into which something is put. */
static bool
has_input(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN };
	struct stat st;

	if (fstat(STDIN_FILENO, &st) < 0)
		return false;
	if (S_ISREG(st.st_mode))
		return st.st_size > 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0;
	return S_ISFIFO(st.st_mode) && poll(&input, 1, 0) > 0 && (input.revents & POLLIN);
}

static void
warn_of_likely_mistakes(const json_t *spec)
{
	const char *program = job_program(spec);

	if (program && strpbrk(program, " |;<>") && access(program, F_OK) < 0)
		print_warning(
		    "the words after \"--\" are a program and its arguments, and no shell "
		    "reads them; for a command line, use --shell COMMAND");
	if (get_int(spec, "delay_ms", get_int(spec, "debounce_ms", 0)) >=
	    get_int(spec, "expires_ms", INT64_MAX))
		print_warning(
		    "--expires counts from the submit, so the job will be cancelled before "
		    "it is due; make it longer than the delay");
	/* Inside a job, standard input is that job's params. */
	if (!g_getenv("DROVER_JOB_ID") && !json_object_get(spec, "params") &&
	    (program || get_str(spec, "shell")) && has_input())
		print_warning("standard input is not passed on to the job; give it JSON with "
			      "--params @-, or a file with --shell 'COMMAND <FILE'");
}

static bool
run_submit(struct ctl *ctl, GError **err)
{
	bool follow = get_bool(ctl->options, "follow"), dry_run = get_bool(ctl->options, "dry_run");
	const char *batch = get_str(ctl->options, "batch"), *each = get_str(ctl->options, "each");
	const char *many = batch ? "--batch" : each ? "--each" : NULL;

	if (batch && each)
		return ctl_usage_error(ctl, err, "--each does not go with --batch");
	if (get_bool(ctl->options, "null") && !each)
		return ctl_usage_error(ctl, err, "-0 needs --each");
	if (follow && (many || dry_run))
		return ctl_usage_error(
		    ctl, err, "--follow does not go with %s", many ? many : "--dry-run");
	if (many)
		return batch_submit(ctl, batch ? batch : each, err);

	g_autoptr(json_t) spec = jobspec_from_arguments(ctl, ctl_operand(ctl, 0), err);
	g_autoptr(json_t) child = spec ? child_keys(ctl, err) : NULL;
	bool is_child = json_object_size(child) > 0;

	if (!child)
		return false;
	json_object_update(spec, child);
	jobspec_add_cwd(spec);
	if (dry_run)
		set_bool(spec, "dry_run", true);
	if (follow)
		ctl->status = FOLLOW_FAILED;

	/* A child's request has a number, which makes it safe to send again. */
	g_autoptr(json_t) result =
	    (is_child ? client_retry_forever : client_change)(&ctl->client, "submit", spec, err);
	if (!result)
		return false;
	if (follow) {
		interrupt_catch();
		fprintf(stderr, "%" PRId64 "\n", get_int(result, "id", 0));
	} else {
		show_result(ctl, json_incref(result), show_submitted);
	}
	print_submit_notes(ctl, result, is_child);
	warn_of_likely_mistakes(spec);
	return !follow || follow_submitted(ctl, result, err);
}

const struct command cmd_submit = {
	.name = "submit",
	.group = GROUP_JOBS,
	.summary = "store a job, and print its id",
	.usage = "NAME [--params JSON] [OPTIONS]\n"
		 "[NAME] [OPTIONS] -- PROGRAM [ARG...]\n"
		 "[NAME] --shell COMMAND [OPTIONS]\n"
		 "[NAME] --url URL [OPTIONS]\n"
		 "[NAME] --each FILE|- [-0] [OPTIONS] -- PROGRAM {} ...\n"
		 "--batch FILE|- [OPTIONS]",
	.details = "NAME alone is a task: one from the configuration file, one that a worker "
		   "offers, or noop. Programs and --shell need a worker with allow-shell-jobs. "
		   "--params and --body also take @FILE. Durations need a unit: 500ms, 90s, 1h30m.",
	.example = "droverctl submit backup --max-waiting 1\n"
		   "droverctl submit --lock-path /srv/app --follow -- make deploy\n"
		   "find . -name '*.wav' | droverctl submit --each - -- flac {}\n"
		   "droverctl submit --batch jobs.jsonl --queue import",
	.options = FIELD_TABLES(job_fields, submit_fields, child_fields, dry_run_fields),
	.max_operands = 1,
	.operand = OPERAND_JOB_NAME,
	.if_too_many = "a program and its arguments go after \"--\"",
	.takes_program = true,
	.run = run_submit,
};
