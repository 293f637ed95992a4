/* The get command, which shows one job with its steps and attempts. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/job_ids.h"
#include "ctl/ui/cells.h"
#include "ctl/ui/job_view.h"
#include "ctl/ui/workflow_view.h"

static void
print_time(const char *label, const json_t *job, const char *key)
{
	int64_t when = get_time(job, key);

	if (when)
		print_fieldf(label, "%s (%s)", local_text(when).s, relative_text(when).s);
}

static void
add_usage(table_t *table, const json_t *attempt)
{
	int64_t cpu = get_int(attempt, "cpu_ms", -1), peak = get_int(attempt, "peak_memory", -1);
	g_autofree char *size =
	    peak >= 0 ? g_format_size_full(peak, G_FORMAT_SIZE_IEC_UNITS) : NULL;

	table_text(table, cpu >= 0 ? duration_text(cpu).s : NULL);
	table_text(table, size);
}

static void
print_attempts(const json_t *attempts)
{
	static const struct column columns[] = {
		{ "ATTEMPT", COLUMN_RIGHT },
		{ "OUTCOME" },
		{ "EXIT" },
		{ "STARTED" },
		{ "RAN", COLUMN_RIGHT },
		{ "CPU", COLUMN_RIGHT | COLUMN_OPTIONAL },
		{ "MEMORY", COLUMN_RIGHT | COLUMN_OPTIONAL },
		{ "HOST", COLUMN_SHRINKS },
		{ "ERROR", COLUMN_SHRINKS | COLUMN_OPTIONAL },
		{ 0 },
	};
	g_autoptr(table_t) table = table_new(columns);
	json_t *attempt;
	size_t i;

	json_array_foreach (attempts, i, attempt) {
		const char *outcome = get_str(attempt, "outcome");
		int64_t started = get_time(attempt, "started_at");

		table_int(table, get_int(attempt, "number", 0));
		table_state(table, outcome ? outcome : "running");
		attempt_add_exit(table, attempt);
		table_text(table, local_text(started).s);
		table_text(table,
		    outcome ? duration_text(get_int(attempt, "duration_ms", 0)).s :
			      age_text(started).s);
		add_usage(table, attempt);
		table_text(table, get_str(attempt, "host"));
		table_text(table, get_str(attempt, "error"));
	}
	if (table_rows(table) > 0) {
		putchar('\n');
		table_print(table);
	}
}

static void
print_workflow(const json_t *job)
{
	const json_t *gate = json_object_get(job, "gate");
	const char *question = get_str(gate, "message");
	g_autofree char *suspension = job_suspension_text(job), *progress = job_progress_text(job);
	json_t *step;
	size_t i;

	if (get_int(job, "parent", 0))
		print_fieldf("parent", "%" PRId64, get_int(job, "parent", 0));
	json_array_foreach (json_object_get(job, "steps"), i, step)
		print_fieldf(i == 0 ? "steps done" : "", "%s (attempt %" PRId64 ")",
		    get_str(step, "name"), get_int(step, "attempt", 0));
	print_field("step", PLAIN, get_str(job, "step"));
	print_field("progress", PLAIN, progress);
	if (json_is_object(gate))
		print_fieldf("gate", "%s%s%s", get_str(gate, "name"),
		    question && *question ? ": " : "", question ? question : "");
	if (!json_is_object(gate) || get_time(json_object_get(job, "suspended"), "until"))
		print_field("suspended", PLAIN, suspension);
	print_field("warning", YELLOW, get_str(job, "warning"));
}

static void
show_job(struct ctl *ctl, const json_t *job)
{
	const char *state = get_str(job, "state");
	const json_t *result = json_object_get(job, "result");

	print_fieldf("id", "%" PRId64, get_int(job, "id", 0));
	print_field("name", BOLD, get_str(job, "name"));
	print_field("state", state_colour(state), state);
	print_field("error", RED, get_str(job, "error"));
	if (result && !json_is_null(result)) {
		g_autoptr(GString) text = g_string_new(NULL);

		value_dump(text, result);
		print_field("result", PLAIN, text->str);
	}
	job_print_spec(job);
	print_field("user", PLAIN, get_str(job, "user"));
	print_field("run as", PLAIN, get_str(job, "run_as"));
	print_time("submitted", job, "created_at");
	if (str_is(job, "state", "delayed"))
		print_time("due", job, "run_at");
	print_time("finished", job, "finished_at");
	print_workflow(job);
	print_attempts(json_object_get(job, "attempts"));
}

static bool
run_get(struct ctl *ctl, GError **err)
{
	return parse_job_id(ctl, err) &&
	    show_result(ctl, client_query(&ctl->client, "get", ctl->options, err), show_job);
}

const struct command cmd_get = {
	.name = "get",
	.group = GROUP_JOBS,
	.summary = "show a job, its options and its attempts",
	.usage = "ID",
	.example = "droverctl get 42",
	.min_operands = 1,
	.max_operands = 1,
	.operand = OPERAND_JOB,
	.run = run_get,
};
