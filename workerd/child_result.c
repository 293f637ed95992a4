#include "workerd/child_result.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "workerd/result.h"

/* A shell whose child is killed exits with 128 plus the number of the signal. */
static int
fatal_signal(const struct child *c)
{
	return WIFSIGNALED(c->status) ? WTERMSIG(c->status) : WEXITSTATUS(c->status) - 128;
}

/* The kernel sends XCPU at the limit, and KILL one second later. */
static bool
ran_out_of_cpu(const struct child *c)
{
	int64_t limit = c->limits.cpu_seconds;
	int sig = fatal_signal(c);
	int64_t used = c->usage.cpu_ms / SECOND;

	return limit > 0 && (sig == SIGXCPU || (sig == SIGKILL && used + 1 >= limit));
}

/*
 * This is a guess.  The kernel does not report that it refused an allocation, so we look for a
 * crash or for an error message.
 */
static bool
ran_out_of_memory(const struct child *c, const GString *stderr_tail)
{
	int sig = fatal_signal(c);

	if (c->limits.memory == 0)
		return false;
	if (sig == SIGSEGV || sig == SIGABRT || sig == SIGBUS || sig == SIGTRAP)
		return true;
	return stderr_tail &&
	    (strcasestr(stderr_tail->str, "memory") || strcasestr(stderr_tail->str, "alloc"));
}

static const char *
hint_of_limit(const struct child *c, const struct output *o)
{
	if (c->limits_reached.out_of_processes)
		return ", after it was refused another process; allow more with --max-processes";
	if (ran_out_of_memory(c, o->streams[STREAM_ERR].tail))
		return ", perhaps because it ran out of memory; allow more with --max-memory";
	return "";
}

json_t *
child_result(const struct child *c, const struct output *o)
{
	if (c->limits_reached.out_of_memory) {
		g_autofree char *size =
		    g_format_size_full(c->tree_limits.memory, G_FORMAT_SIZE_IEC_UNITS);

		return result_error(OUTCOME_FAILED,
		    "its processes together went over %s of memory; allow more with --total-memory",
		    size);
	}
	if (c->status == 0)
		return result_new(OUTCOME_SUCCEEDED);
	if (ran_out_of_cpu(c))
		return result_error(OUTCOME_FAILED,
		    "used up its %s of CPU time; allow more with --max-cpu-time",
		    duration_text(c->limits.cpu_seconds * SECOND).s);

	const char *hint = hint_of_limit(c, o);

	if (WIFEXITED(c->status))
		return result_error(
		    OUTCOME_FAILED, "exited with code %d%s", WEXITSTATUS(c->status), hint);
	return result_error(OUTCOME_FAILED, "killed by signal %d (%s)%s", WTERMSIG(c->status),
	    g_strsignal(WTERMSIG(c->status)), hint);
}
