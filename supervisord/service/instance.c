#include "supervisord/service/instance.h"

#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/os/spawn.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/pool/backoff.h"
#include "supervisord/service/record.h"
#include "supervisord/service/sockets.h"

#define CLEAN_UP_RETRY SECOND

#define AUDIT(in, event, ...) \
	audit(AUDIT_SUPERVISOR, event, NULL, \
	    A_FIELDS(A_STR("service", (in)->service->name), A_INT("instance", (in)->number), \
		__VA_ARGS__))

static void
replace_text(char **slot, const char *text)
{
	char *copy = g_strdup(text);

	g_free(*slot);
	*slot = copy;
}

static void
note_failed_start(struct service_instance *in)
{
	in->service->failed_starts++;
	in->service->last_failed = in->number;
}

static void
plan_after_crash(struct service_instance *in)
{
	const struct service_config *c = in->service->config;
	int64_t wait = backoff_after_crash(
	    in->crashes, c->restart_delay, c->restart_delay_max, g_random_double());

	in->start_at = steady_now() + wait;
	if (c->restart == RESTART_NEVER || (c->max_crashes && in->crashes >= c->max_crashes)) {
		in->end = END_FAILED;
		note_failed_start(in);
		log_error("service %s[%d] has failed, and is not started again", in->service->name,
		    in->number);
		AUDIT(in, "service_failed", A_INT("crash_count", in->crashes),
		    A_STR("error", in->error));
	} else if (wait) {
		log_info("service %s[%d] tries again in %s", in->service->name, in->number,
		    duration_text(wait).s);
		AUDIT(in, "service_backoff", A_INT("ms", wait), A_INT("crash_count", in->crashes));
	}
}

static void
plan_after_good_exit(struct service_instance *in, const struct run_state *run)
{
	const struct service_config *c = in->service->config;

	if (c->restart == RESTART_ALWAYS)
		in->start_at = steady_now() + backoff_after_exit(run->duration, c->restart_delay);
	else
		in->end = END_EXITED;
}

static char *
describe_end(const struct run_state *run, bool good)
{
	g_autofree char *how = run->error ? g_strdup(run->error) : wait_status_text(run->status);

	if (run->error || run->ready || run->stop_requested)
		return g_steal_pointer(&how);
	return g_strconcat(how, " before it was ready",
	    good ? "; a service must stay in the foreground" : "", NULL);
}

static void
forgive_crashes(struct service_instance *in, int64_t ran_for)
{
	if (ran_for >= in->service->config->stable_after)
		in->crashes = 0;
	if (ran_for >= service_healthy_after(in->service))
		in->brief_crashes = 0;
}

static void
note_end(struct service_instance *in, const struct run_state *run)
{
	const struct service_config *c = in->service->config;
	bool exited = run->status != NO_STATUS && WIFEXITED(run->status);
	bool signalled = run->status != NO_STATUS && WIFSIGNALED(run->status);
	bool requested = run->stop_requested || !c;
	bool good = !requested && !run->error && exited && c->good_exit[WEXITSTATUS(run->status)];
	bool crashed = !requested && !good;
	bool too_soon = !requested && !run->ready && (crashed || c->restart == RESTART_ALWAYS);
	g_autofree char *what =
	    good && !too_soon ? wait_status_text(run->status) : describe_end(run, good);

	if (c && run->ready)
		forgive_crashes(in, run->duration);
	if (good && !too_soon)
		in->crashes = in->brief_crashes = 0;
	in->crashes += crashed;
	in->brief_crashes += crashed;
	in->service->crashes += crashed;
	in->stage = STAGE_ENDED;
	in->last_duration = run->duration;
	replace_text(&in->error, crashed || too_soon ? what : NULL);
	replace_text(&in->last_output, run->last_output);
	(crashed || too_soon ? log_warn : log_info)(
	    "service %s[%d] %s", in->service->name, in->number, what);
	AUDIT(in, "service_exited", A_INT_IF(run->pid, "pid", run->pid),
	    A_INT_IF(exited, "code", WEXITSTATUS(run->status)),
	    A_INT_IF(signalled, "signal", WTERMSIG(run->status)), A_BOOL("expected", !crashed),
	    A_INT("crash_count", in->crashes), A_INT("run_duration_ms", run->duration),
	    A_STR("error", in->error));
	if (!requested && service_instance_is_wanted(in) && !service_instance_is_outdated(in)) {
		if (too_soon)
			note_failed_start(in);
		if (crashed)
			plan_after_crash(in);
		else
			plan_after_good_exit(in, run);
	}
	record_instance(in);
}

static void
note_progress(struct service_instance *in, const struct run_state *run)
{
	if (in->stage == STAGE_ASKED && run->pid) {
		in->stage = STAGE_STARTED;
		replace_text(&in->launch, run->launch);
		log_info(
		    "started service %s[%d] as pid %d", in->service->name, in->number, run->pid);
		AUDIT(in, "service_started", A_INT("pid", run->pid),
		    A_INT("crash_count", in->crashes));
	}
	if (in->stage == STAGE_STARTED && run->ready) {
		in->stage = STAGE_READY;
		AUDIT(in, "service_ready", A_INT("pid", run->pid));
	}
	if (!run->ended || in->stage == STAGE_ENDED)
		return;
	if (in->stage == STAGE_CLEANING || !run->launch) {
		if (in->stage == STAGE_CLEANING)
			in->dead_keeper = 0;
		in->stage = STAGE_ENDED;
		record_instance(in);
	} else {
		note_end(in, run);
	}
}

/* The main process died with its keeper, but others may remain.  The next keeper kills those. */
static void
note_keeper_died(struct service_instance *in)
{
	struct keeper *k = in->keeper;
	const struct run_state *known = keeper_run_state(k);
	g_autofree char *why =
	    g_strdup_printf("was ended because its keeper (pid %d) died", k->pid);
	struct run_state run = known ? *known : (struct run_state){ .began = steady_now() };

	if (in->stage == STAGE_CLEANING) {
		in->stage = STAGE_ENDED;
		in->clean_up_at = steady_now() + CLEAN_UP_RETRY;
		return;
	}
	in->dead_keeper = k->pid;
	in->dead_keeper_start = k->start;
	run.error = why;
	run.status = NO_STATUS;
	run.stop_requested = k->stop_sent;
	run.duration = steady_now() - run.began;
	note_end(in, &run);
}

void
service_instance_observe(struct service_instance *in)
{
	if (keeper_run_state(in->keeper))
		note_progress(in, &in->keeper->run);
	if (!in->keeper || !in->keeper->gone)
		return;
	if (in->stage != STAGE_ENDED)
		note_keeper_died(in);
	g_clear_pointer(&in->keeper, keeper_free);
	record_instance(in);
}

/* Returns false with no error if it found a keeper there already, which must be heard first. */
static bool
ensure_keeper(struct service_instance *in, const struct service_config *config, GError **err)
{
	if (!in->keeper) {
		in->keeper = keeper_start(in->service->name, in->number, config, err);
		if (keeper_is_busy(in->keeper))
			in->stage = STAGE_ASKED;
		record_instance(in);
	}
	return in->keeper && !keeper_is_busy(in->keeper);
}

static void
start(struct service_instance *in)
{
	struct service *s = in->service;
	g_autoptr(GError) err = NULL;
	g_autoptr(GHashTable) sockets = sockets_of(s->config, &err);

	s->restarts += in->has_run;
	in->has_run = true;
	replace_text(&in->launch, s->launch);
	if (sockets && ensure_keeper(in, s->config, &err)) {
		keeper_run(in->keeper, s->launch, sockets, s->config->start_timeout);
		in->stage = STAGE_ASKED;
	} else if (err) {
		g_autofree char *why = g_strconcat("could not be started: ", err->message, NULL);

		note_end(in, &(struct run_state){ .status = NO_STATUS, .error = why });
	}
}

static void
clean_up(struct service_instance *in)
{
	g_autoptr(GError) err = NULL;

	if (ensure_keeper(in, in->service->config, &err)) {
		keeper_clean_up(in->keeper, in->dead_keeper, in->dead_keeper_start);
		in->stage = STAGE_CLEANING;
	} else if (err) {
		log_warn("cannot clean up after service %s[%d]: %s", in->service->name, in->number,
		    err->message);
		in->clean_up_at = steady_now() + CLEAN_UP_RETRY;
	}
}

/*
 * An instance that serves gives way only while each one that was replaced before it is ready.  So
 * they go one at a time, and a version that does not start never gets past the first.
 */
static bool
may_replace(const struct service_instance *in)
{
	const struct service_instance *other;

	if (!service_instance_is_ready(in))
		return true;
	EACH (other, in->service->instances)
		if (service_instance_is_wanted(other) && !service_instance_is_ready(other) &&
		    (other->end != END_EXITED || service_instance_is_outdated(other)))
			return false;
	return !in->replace || !service_awaited(in->service);
}

static bool
should_stop(const struct service_instance *in)
{
	if (in->stage == STAGE_CLEANING)
		return false;
	if (!service_instance_is_wanted(in))
		return !in->service->needed || service_is_wanted(in->service);
	return service_instance_is_outdated(in) && may_replace(in);
}

/* Its next run has nothing to do with the last, and gets a keeper of the present release. */
static void
forget_runs(struct service_instance *in)
{
	bool had_run = in->launch;

	in->end = END_NONE;
	in->crashes = in->brief_crashes = 0;
	in->start_at = 0;
	in->replace = in->has_run = false;
	g_clear_pointer(&in->launch, g_free);
	g_clear_pointer(&in->error, g_free);
	if (in->keeper)
		keeper_exit(in->keeper);
	if (had_run)
		record_instance(in);
}

static int64_t
act_while_idle(struct service_instance *in, int *spawns)
{
	bool wanted = service_instance_is_wanted(in);

	if (!in->dead_keeper && (!wanted || service_instance_is_outdated(in)))
		forget_runs(in);
	else if (!in->dead_keeper && in->keeper && in->end != END_NONE)
		keeper_exit(in->keeper);
	if (in->keeper && in->keeper->exit_sent)
		return NEVER;
	if (!in->dead_keeper &&
	    (!wanted || in->end != END_NONE || (!in->has_run && service_awaited(in->service))))
		return NEVER;
	const int64_t *due = in->dead_keeper ? &in->clean_up_at : &in->start_at;

	if (steady_now() < *due || (!in->keeper && (*spawns)-- <= 0))
		return *due;
	if (in->dead_keeper)
		clean_up(in);
	else
		start(in);
	return keeper_is_busy(in->keeper) ? NEVER : *due;
}

int64_t
service_instance_act(struct service_instance *in, int *spawns)
{
	int64_t next = NEVER;

	if (!keeper_is_busy(in->keeper))
		next = act_while_idle(in, spawns);
	else if (should_stop(in))
		keeper_stop(in->keeper, in->service->stop_timeout);
	int64_t answer_due = in->keeper ? keeper_watch(in->keeper) : NEVER;

	return MIN(next, answer_due);
}
