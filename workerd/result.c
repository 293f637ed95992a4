#include "workerd/result.h"

#include "lib/base/clock.h"

json_t *
result_new(enum outcome outcome)
{
	json_t *result = json_object();

	set_str(result, "outcome", outcome_names[outcome]);
	return result;
}

G_GNUC_PRINTF(2, 0)
static json_t *
result_with_error(enum outcome outcome, const char *fmt, va_list ap)
{
	g_autofree char *error = g_strdup_vprintf(fmt, ap);
	json_t *result = result_new(outcome);

	set_str(result, "error", error);
	return result;
}

json_t *
result_error(enum outcome outcome, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	json_t *result = result_with_error(outcome, fmt, ap);
	va_end(ap);
	return result;
}

json_t *
result_not_started(enum outcome outcome, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	json_t *result = result_with_error(outcome, fmt, ap);
	va_end(ap);
	set_bool(result, "started", false);
	return result;
}

json_t *
result_lease_expired(void)
{
	return result_not_started(
	    OUTCOME_INTERRUPTED, "it arrived after the worker's lease ran out");
}

json_t *
result_stopped(enum outcome outcome, const struct job_run *job)
{
	if (outcome == OUTCOME_TIMED_OUT)
		return result_error(outcome, "timed out after %s; allow more with --timeout",
		    duration_text(job->timeout_ms).s);
	if (outcome == OUTCOME_STALLED)
		return result_error(outcome,
		    "its lease ran out: the worker lost the supervisor, or the supervisor the "
		    "store");
	return result_new(outcome);
}
