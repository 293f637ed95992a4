/* The wait command.  It repeats a request with a short timeout, so that it can show progress. */
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/job_ids.h"
#include "ctl/ui/output.h"
#include "ctl/ui/progress.h"
#include "proto/job.h"
#include "proto/requests.h"

static int64_t
count_final(const json_t *by_state)
{
	int64_t n = 0;

	for (int state = JOB_COMPLETED; state < JOB_STATES; state++)
		n += get_int(by_state, job_state_names[state], 0);
	return n;
}

static void
show_counts(struct ctl *ctl, const json_t *result)
{
	g_autofree char *counts = counts_text(json_object_get(result, "jobs"));

	if (*counts)
		print_line("%s", counts);
	else
		print_note("no job matches");
}

static bool
fail_timeout(const struct ctl *ctl, int64_t timeout, const char *counts, GError **err)
{
	g_autofree char *self = ctl_command_prefix(ctl);
	const char *id = ctl->operands->len == 1 ? ctl_operand(ctl, 0) : NULL;

	return fail(err, ERR_TIMEOUT, "gave up after %s, with %s; see: %s why%s%s",
	    duration_text(timeout).s, counts, self, id ? " " : "", id ? id : "");
}

/* Turns "--since 1h" into a time, so that each repeat of the request selects the same jobs. */
static void
make_time_absolute(json_t *options, const char *key)
{
	const char *text = get_str(options, key);
	int64_t ago;

	if (text && duration_parse(text, &ago, NULL))
		set_time(options, key, MAX(wall_now() - ago, 1));
}

static bool
run_wait(struct ctl *ctl, GError **err)
{
	int64_t timeout = get_int(ctl->options, "timeout_ms", -1);
	int64_t deadline = timeout < 0 ? NO_DEADLINE : steady_now() + timeout;
	int64_t request_timeout = progress_wanted() ? PROGRESS_INTERVAL : HOUR;
	struct progress progress = { 0 };

	if (!parse_job_ids_or_filters(ctl, err))
		return false;
	make_time_absolute(ctl->options, "since");
	make_time_absolute(ctl->options, "until");
	set_bool(ctl->options, "partial", true);
	for (;;) {
		set_int(
		    ctl->options, "timeout_ms", CLAMP(deadline - steady_now(), 1, request_timeout));

		g_autoptr(json_t) result =
		    client_retry_until(&ctl->client, "wait", ctl->options, deadline, err);
		if (!result)
			return false;

		const json_t *by_state = json_object_get(result, "jobs");
		int64_t done = count_final(by_state), total = get_int(result, "total", 0);
		g_autofree char *counts = counts_text(by_state);

		if (done >= total) {
			progress_erase();
			ctl->status = get_int(by_state, "completed", 0) < total;
			return show_result(ctl, g_steal_pointer(&result), show_counts);
		}
		if (steady_now() >= deadline)
			return fail_timeout(ctl, timeout, counts, err);
		progress_show(&progress, done, total, counts);
	}
}

const struct command cmd_wait = {
	.name = "wait",
	.group = GROUP_JOBS,
	.summary = "wait until jobs have finished",
	.usage = "ID... [--timeout D]\nFILTERS|--all [--timeout D] [--fail-if-none]",
	.details = "Exits 0 if all completed, 1 if any did not, and 5 at the timeout. Jobs that "
		   "had already finished count too.",
	.example = "droverctl wait --tag nightly --timeout 2h",
	.options = FIELD_TABLES(filter_fields, wait_fields),
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_JOB,
	.run = run_wait,
};
