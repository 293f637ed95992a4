#include "supervisord/diagnosis/explain.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/base/progress.h"
#include "supervisord/diagnosis/deadlock.h"
#include "supervisord/diagnosis/line.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/expiry.h"
#include "supervisord/jobs/pause.h"
#include "supervisord/jobs/suspension.h"

#define PRINTABLE_MAX 1000

const char *
printable(struct db *db, const char *text)
{
	g_autofree char *head = g_strndup(text ? text : "", PRINTABLE_MAX);
	g_autofree char *safe = text_escape(head);

	return db_printf(db, "%s%s", safe, text && strlen(text) > PRINTABLE_MAX ? "..." : "");
}

static struct clock_text
since(const struct snapshot *s, int64_t then)
{
	return duration_text(MAX(s->db->now - then, 0));
}

static struct clock_text
until(const struct snapshot *s, int64_t then)
{
	return duration_text(MAX(then - s->db->now, 0));
}

static const char *
job_command_line(const struct snapshot *s, const char *verb, int64_t id)
{
	return db_printf(s->db, "%s %s %" PRId64, s->ctl, verb, id);
}

static const char *
queue_command_line(
    const struct snapshot *s, const char *verb, const char *queue, const char *options)
{
	g_autofree char *word = text_shell_word(queue);

	if (*queue == '-')
		return db_printf(s->db, "%s queue %s%s -- %s", s->ctl, verb, options, word);
	return db_printf(s->db, "%s queue %s %s%s", s->ctl, verb, word, options);
}

/* The message is the formatted words, a colon and the command. */
static struct explanation G_GNUC_PRINTF(4, 5) explanation(
    const struct snapshot *s, enum reason reason, const char *command, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *words = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	char *message = g_strconcat(words, command ? ": " : NULL, command, NULL);

	return (struct explanation){ reason, db_keep(s->db, message, g_free), command };
}

static struct explanation
explain_no_worker(
    const struct snapshot *s, const struct lane *lane, const struct lane_status *status)
{
	char *command = NULL,
	     *message = status->coverage == COVERAGE_OK ?
	    coverage_explain_crashes(lane, &command) :
	    coverage_explain(status->coverage, lane, &command);

	if (!message)
		return explanation(s, status->reason, db_printf(s->db, "%s status", s->ctl),
		    "the workers for queue %s are starting, draining or crashing; to see which",
		    printable(s->db, lane->queue));
	return (struct explanation){ status->reason, db_keep(s->db, message, g_free),
		db_keep(s->db, command, g_free) };
}

static struct explanation
explain_group_limit(const struct snapshot *s, const char *queue, const struct lane_status *status)
{
	const char *group = status->allowance.group;
	const char *who = *group ? db_printf(s->db, "group %s", printable(s->db, group)) :
				   "the group of jobs without --group";

	if (status->allowance.held == HELD_BY_GROUP_MAX_RUNNING && status->allowance.more_at)
		return explanation(s, REASON_LIMIT,
		    queue_command_line(
			s, "set", queue, " --group-max-running none --group-rate none"),
		    "%s is at queue %s's limits of --group-max-running %" PRId64
		    " and --group-rate %s, so its next job waits for one to end, and for at least "
		    "%s; to lift the limits",
		    who, printable(s->db, queue), status->limits->group_max_running,
		    status->limits->group_rate.text, until(s, status->allowance.more_at).s);
	if (status->allowance.held == HELD_BY_GROUP_MAX_RUNNING)
		return explanation(s, REASON_LIMIT,
		    queue_command_line(s, "set", queue, " --group-max-running none"),
		    "%s is at queue %s's limit of --group-max-running %" PRId64
		    "; to lift the limit",
		    who, printable(s->db, queue), status->limits->group_max_running);
	return explanation(s, REASON_LIMIT,
	    queue_command_line(s, "set", queue, " --group-rate none"),
	    "%s is at queue %s's limit of --group-rate %s, and may start another job in %s; "
	    "to lift the limit",
	    who, printable(s->db, queue), status->limits->group_rate.text,
	    until(s, status->allowance.more_at).s);
}

static struct explanation
explain_pause(const struct snapshot *s, const struct queue_limits *limits)
{
	struct pause pause = pause_read(s->db, limits->queue);
	g_autoptr(GString) how = g_string_new(NULL);

	if (limits->paused_by)
		g_string_append_printf(how, ", by %s since %s", printable(s->db, limits->paused_by),
		    time_text(limits->paused_at).s);
	if (pause.message)
		g_string_append_printf(how, " (%s)", printable(s->db, pause.message));
	if (pause.until)
		g_string_append_printf(how, ", and resumes in %s", until(s, pause.until).s);
	return explanation(s, REASON_QUEUE_PAUSED,
	    queue_command_line(s, "resume", limits->queue, ""),
	    "queue %s is paused%s; to let it run", printable(s->db, limits->queue), how->str);
}

static struct explanation
explain_limit(const struct snapshot *s, const char *queue, const struct lane_status *status)
{
	if (status->allowance.group)
		return explain_group_limit(s, queue, status);
	if (status->allowance.held == HELD_BY_MAX_RUNNING)
		return explanation(s, REASON_LIMIT,
		    queue_command_line(s, "set", queue, " --max-running none"),
		    "queue %s is at its limit of --max-running %" PRId64 "; to lift the limit",
		    printable(s->db, queue), status->limits->max_running);
	return explanation(s, REASON_LIMIT, queue_command_line(s, "set", queue, " --rate none"),
	    "queue %s is at its limit of --rate %s, and may start another job in %s; "
	    "to lift the limit",
	    printable(s->db, queue), status->limits->rate, until(s, status->allowance.more_at).s);
}

static struct explanation
explain_moving_line(const struct snapshot *s, enum reason reason, const char *queue)
{
	return explanation(s, reason, db_printf(s->db, "%s top", s->ctl),
	    "queue %s is busy and moving; to watch it", printable(s->db, queue));
}

static struct explanation
explain_no_slot(const struct snapshot *s, const char *queue, const struct lane_status *status)
{
	g_autoptr(GString) who = g_string_new(NULL);
	int64_t n = 0;

	g_assert(status->holders[0]); /* The lane has slots, and all of them are taken. */
	if (line_is_moving(s, queue, status->holders[0]->started_at))
		return explain_moving_line(s, REASON_NO_SLOT, queue);
	for (; n < FINDINGS_MAX && status->holders[n]; n++) {
		const struct running_job *job = status->holders[n];

		g_string_append_printf(who, "%sjob %" PRId64 " (%s, for %s on %s)", n ? ", " : "",
		    job->id, printable(s->db, job->name), since(s, job->started_at).s,
		    printable(s->db, job->ran_on));
	}
	if (status->taken > n)
		g_string_append_printf(who, " and %" PRId64 " more", status->taken - n);
	return explanation(s, REASON_NO_SLOT, job_command_line(s, "cancel", status->holders[0]->id),
	    "queue %s has %" PRId64 " slot%s for such a job, taken by %s; if %s is stuck",
	    printable(s->db, queue), status->slots, plural(status->slots), who->str,
	    n == 1 ? "it" : "the oldest");
}

struct explanation
explain_stuck(const struct snapshot *s)
{
	g_autoptr(GArray) stuck = progress_stuck();

	if (stuck->len == 0)
		return (struct explanation){ 0 };
	return explanation(s, REASON_STORE, db_printf(s->db, "%s doctor", s->ctl),
	    "%s; to check again", printable(s->db, g_array_index(stuck, struct stuck, 0).sentence));
}

/* job is the one that is asked about, or 0. */
static struct explanation
explain_waiting(const struct snapshot *s, const struct lane *lane, int64_t job)
{
	struct lane_status status = lane_status_for(s, lane, job);

	switch (status.reason) {
	case REASON_QUEUE_PAUSED:
		return explain_pause(s, status.limits);
	case REASON_NO_WORKER:
	case REASON_HOST_ABSENT:
		return explain_no_worker(s, lane, &status);
	case REASON_LIMIT:
		return explain_limit(s, lane->queue, &status);
	case REASON_NO_SLOT:
		return explain_no_slot(s, lane->queue, &status);
	default:
		/* Between a job's end and the next claim, a slot is free even with a long line. */
		if (tally_count(s->tally, lane->queue, JOB_WAITING) > status.slots &&
		    line_is_moving(s, lane->queue, s->db->now))
			return explain_moving_line(s, REASON_READY, lane->queue);
		return explanation(s, REASON_READY, db_printf(s->db, "%s doctor", s->ctl),
		    "a slot is free, and the job should start in a moment; if it does not");
	}
}

struct explanation
explain_lane(const struct snapshot *s, const struct lane *lane)
{
	struct explanation usual = explain_waiting(s, lane, 0);
	struct deadlock d = deadlock_of_lane(s, lane);

	return d.words ? explanation(s, usual.reason, d.command, "%s", d.words) : usual;
}

static struct explanation
explain_lock(const struct snapshot *s, const struct job *job)
{
	const struct job *holder = job_query(s->db, "lock_owner", ARGS(TEXT(job->lock)));
	const char *lock = printable(s->db, job->lock);

	if (!holder || holder->id == job->id || state_is_final(holder->state))
		return explanation(s, REASON_LOCK, db_printf(s->db, "%s doctor", s->ctl),
		    "lock %s is being handed to the next in line; if that takes long", lock);

	const char *whose = db_printf(s->db, "lock %s is %s job %" PRId64 " (%s)", lock,
	    holder->started_at ? "held by" : "promised to", holder->id,
	    printable(s->db, holder->name));

	if (holder->state == JOB_RUNNING &&
	    line_is_moving(s, holder->lane.queue, holder->started_at))
		return explanation(s, REASON_LOCK, db_printf(s->db, "%s locks", s->ctl),
		    "%s, which started only %s ago; to see the line", whose,
		    since(s, holder->started_at).s);
	if (holder->state == JOB_RUNNING)
		return explanation(s, REASON_LOCK, job_command_line(s, "cancel", holder->id),
		    "%s, running for %s on %s; if it is stuck", whose,
		    since(s, holder->started_at).s, printable(s->db, holder->ran_on));
	if (job_is_held(s->db, holder))
		return explanation(s, REASON_LOCK, job_command_line(s, "retry", holder->id),
		    "%s, which is held because it failed; cancel it, or run it again", whose);
	if (holder->state == JOB_PAUSED)
		return explanation(s, REASON_LOCK, job_command_line(s, "approve", holder->id),
		    "%s, which is paused at a gate; reject it, or let it go on", whose);
	return explanation(s, REASON_LOCK, job_command_line(s, "why", holder->id),
	    "%s, which is itself %s; to see what for", whose, job_state_names[holder->state]);
}

static struct explanation
explain_dependency(const struct snapshot *s, const struct job *job)
{
	g_autoptr(json_t) first = db_row(s->db, "first_parent", ARGS(INT(job->id)));
	const struct job *parent = first ? job_read(s->db, get_int(first, "parent", 0)) : NULL;
	int64_t others = get_int(first, "parents", 1) - 1;

	if (!parent)
		return explanation(s, REASON_DEPENDENCY, db_printf(s->db, "%s doctor", s->ctl),
		    "the jobs that it runs after have just ended; if it stays blocked");
	return explanation(s, REASON_DEPENDENCY, job_command_line(s, "why", parent->id),
	    "it runs after job %" PRId64 " (%s), which is %s%s; to ask about that one", parent->id,
	    printable(s->db, parent->name), job_state_names[job_shown_state(parent)],
	    others ? db_printf(s->db, ", and %" PRId64 " more", others) : "");
}

static struct explanation
explain_backoff(const struct snapshot *s, const struct job *job)
{
	g_autoptr(json_t) last =
	    db_row(s->db, "attempt_outcome", ARGS(INT(job->id), INT(job->attempt)));
	const char *error = get_str(last, "error");

	return explanation(s, REASON_BACKOFF, job_command_line(s, "logs", job->id),
	    "attempt %" PRId64 " %s (%s), and the next is due in %s, at %s; to see its output",
	    job->attempt, str_is(last, "outcome", "interrupted") ? "was given back" : "failed",
	    printable(s->db, error ? error : get_str(last, "outcome")), until(s, job->run_at).s,
	    time_text(job->run_at).s);
}

/* What goes after the name of a wait: its timeout, and the lock that the job keeps meanwhile. */
static const char *
wait_details(const struct snapshot *s, const struct job *job, int64_t timeout_at)
{
	return db_printf(s->db, "%s%s",
	    timeout_at ? db_printf(s->db, " for another %s", until(s, timeout_at).s) : "",
	    job->lock ? db_printf(s->db, " and keeps lock %s", printable(s->db, job->lock)) : "");
}

static struct explanation
explain_gate(const struct snapshot *s, const struct job *job, struct suspension at)
{
	return explanation(s, REASON_GATE, job_command_line(s, "approve", job->id),
	    "it is paused at gate %s%s%s; reject it, or let it go on", printable(s->db, at.name),
	    at.message ? db_printf(s->db, " (%s)", printable(s->db, at.message)) : "",
	    wait_details(s, job, at.until));
}

static struct explanation
explain_sleep(const struct snapshot *s, const struct job *job, struct suspension at)
{
	return explanation(s, REASON_SLEEP, job_command_line(s, "cancel", job->id),
	    "%s%s%s, and goes on at %s; to call it off",
	    at.name ? "it is in the sleep " : "its worker has snoozed it",
	    printable(s->db, at.name), wait_details(s, job, job->run_at), time_text(job->run_at).s);
}

static struct explanation
explain_await(const struct snapshot *s, const struct job *job, struct suspension at)
{
	g_autofree char *word = text_shell_word(at.name);

	return explanation(s, REASON_EVENT,
	    db_printf(s->db, "%s %s%s", job_command_line(s, "send", job->id),
		*at.name == '-' ? "-- " : "", word),
	    "it awaits the event %s%s; to send that", printable(s->db, at.name),
	    wait_details(s, job, at.until));
}

static struct explanation
explain_join(const struct snapshot *s, const struct job *job, struct suspension at)
{
	struct child_set set = child_set_read(s->db, job->id, at.name);
	int64_t first = db_int(s->db, "child_unfinished", ARGS(INT(set.id)), 0);

	if (!first)
		return explanation(s, REASON_CHILDREN, db_printf(s->db, "%s doctor", s->ctl),
		    "the children that it joins have just finished; if it stays blocked");
	return explanation(s, REASON_CHILDREN, job_command_line(s, "why", first),
	    "it joins the set %s%s; %" PRId64 " of %" PRId64
	    " children have finished; to ask about the first that has not",
	    printable(s->db, at.name), wait_details(s, job, 0), set.finished, set.expected);
}

static struct explanation
explain_hold(const struct snapshot *s, const struct job *job, struct suspension at)
{
	return explanation(s, REASON_HELD, job_command_line(s, "retry", job->id),
	    "it failed (%s), and is held by --hold-on-failure%s; cancel it, or run it again",
	    printable(s->db, job->error), wait_details(s, job, 0));
}

static struct explanation (*const explain_suspension[SUSPENSION_KINDS])(
    const struct snapshot *, const struct job *, struct suspension) = {
	[SUSPENDED_AT_GATE] = explain_gate,
	[SUSPENDED_SLEEP] = explain_sleep,
	[SUSPENDED_SNOOZE] = explain_sleep,
	[SUSPENDED_AWAIT] = explain_await,
	[SUSPENDED_JOIN] = explain_join,
	[SUSPENDED_HOLD] = explain_hold,
};

static bool
host_is_alive(const struct snapshot *s, const char *name)
{
	FOR_EACH_HOST (host, s->roster)
		if (host->alive && strcmp(host->name, name) == 0)
			return true;
	return false;
}

static int64_t
find_unkillable(const struct snapshot *s, const struct job *job)
{
	FOR_EACH_HOST (host, s->roster) {
		for (guint i = 0; i < host->workers->len; i++) {
			const struct worker_info *w = host->workers->pdata[i];

			for (size_t k = 0; k < UNKILLABLE_MAX; k++)
				if (w->unkillable[k].job == job->id &&
				    w->unkillable[k].attempt == job->attempt)
					return w->unkillable[k].pid;
		}
	}
	return 0;
}

static struct explanation
explain_running(const struct snapshot *s, struct job *job)
{
	g_autoptr(local_host_t) local = local_host_ref();
	int64_t timeout = job_timeout(local, job_spec(job)), unkillable = find_unkillable(s, job);
	const char *where = db_printf(s->db, "attempt %" PRId64 " has run for %s on %s",
	    job->attempt, since(s, job->started_at).s, printable(s->db, job->ran_on));

	if (job->ran_on && !host_is_alive(s, job->ran_on))
		return explanation(s, REASON_RUNNING, db_printf(s->db, "%s hosts", s->ctl),
		    "%s, which has gone silent and is about to lose it; to see since when", where);
	if (unkillable)
		return explanation(s, REASON_RUNNING,
		    db_printf(s->db, "sudo kill %" PRId64, unkillable),
		    "%s, and should have ended, but its process %" PRId64
		    " has changed its user and may not be signalled by Drover; to end it, run on "
		    "that host",
		    where, unkillable);
	if (job->requested_outcome != NO_OUTCOME)
		return explanation(s, REASON_RUNNING, db_printf(s->db, "%s doctor", s->ctl),
		    "%s, and will be %s once its processes are gone; if that takes long", where,
		    outcome_names[job->requested_outcome]);
	if (timeout && s->db->now - job->started_at > timeout)
		return explanation(s, REASON_RUNNING, job_command_line(s, "cancel", job->id),
		    "%s, past its timeout of %s, and will be evicted unless its worker ends it; "
		    "to end it now",
		    where, duration_text(timeout).s);
	return explanation(s, REASON_RUNNING,
	    db_printf(s->db, "%s -f", job_command_line(s, "logs", job->id)),
	    "%s, with %s; to watch it", where,
	    timeout ? db_printf(s->db, "a timeout of %s", duration_text(timeout).s) : "no timeout");
}

static struct explanation
explain_ahead(const struct snapshot *s, const struct job *job)
{
	const char *host = printable(s->db, job->ran_on);

	if (!host_is_alive(s, job->ran_on))
		return explanation(s, REASON_HOST_ABSENT, db_printf(s->db, "%s hosts", s->ctl),
		    "it was next in line on %s, which has gone silent and is about to lose it; to "
		    "see since when",
		    host);
	return explanation(s, REASON_NO_SLOT, job_command_line(s, "wait", job->id),
	    "it is about to start on %s, in one of the next slots to come free; to wait for it",
	    host);
}

static struct explanation
explain_finished(const struct snapshot *s, const struct job *job)
{
	if (job->state == JOB_COMPLETED)
		return explanation(s, REASON_FINISHED, job_command_line(s, "logs", job->id),
		    "it completed %s ago; to see its output", since(s, job->finished_at).s);
	if (job->state == JOB_CANCELLED && job->error)
		return explanation(s, REASON_FINISHED, job_command_line(s, "retry", job->id),
		    "%s ago it was %s; to run it again", since(s, job->finished_at).s,
		    printable(s->db, job->error));
	return explanation(s, REASON_FINISHED, job_command_line(s, "retry", job->id),
	    "it has been %s for %s%s; to run it again", job_state_names[job->state],
	    since(s, job->finished_at).s,
	    job->error ? db_printf(s->db, " (%s)", printable(s->db, job->error)) : "");
}

static struct explanation
explain_state(const struct snapshot *s, struct job *job)
{
	struct suspension at = suspension_of(s->db, job);

	if (at.kind != NOT_SUSPENDED && job->state != JOB_RUNNING)
		return explain_suspension[at.kind](s, job, at);
	switch (job->state) {
	case JOB_BLOCKED:
		return job->waits_for_parents ? explain_dependency(s, job) : explain_lock(s, job);
	case JOB_DELAYED:
		if (job->started_at)
			return explain_backoff(s, job);
		if (json_object_get(job_spec(job), "debounce_ms"))
			return explanation(s, REASON_DELAY, job_command_line(s, "cancel", job->id),
			    "it is debounced, and due in %s unless another submit puts it off; to "
			    "call it off",
			    until(s, job->run_at).s);
		return explanation(s, REASON_DELAY, job_command_line(s, "cancel", job->id),
		    "it is not due for %s, at %s; to call it off", until(s, job->run_at).s,
		    time_text(job->run_at).s);
	case JOB_WAITING:
		return explain_waiting(s, &job->lane, job->id);
	case JOB_RUNNING:
		return job_is_ahead(job) ? explain_ahead(s, job) : explain_running(s, job);
	case JOB_PAUSED:
		return explain_gate(s, job, at);
	default:
		return explain_finished(s, job);
	}
}

/* Adds what depends on the jobs around it: a deadlock, or its place in line. */
static struct explanation
explain_among_others(const struct snapshot *s, struct job *job)
{
	struct explanation e = explain_state(s, job);
	struct deadlock d = deadlock_of_job(s, job);
	bool is_in_line = !job_is_ahead(job) &&
	    (e.reason == REASON_NO_SLOT || e.reason == REASON_LIMIT || e.reason == REASON_LOCK ||
		e.reason == REASON_READY);

	if (d.words)
		return explanation(s, e.reason, d.command, "%s", d.words);

	const char *place = is_in_line ? line_describe_place(s, job) : NULL;

	if (place)
		e.message = db_printf(s->db, "%s; %s", place, e.message);
	return e;
}

/* Whatever else an unfinished job waits for, work that is stuck may be what really holds it up. */
struct explanation
explain_job(const struct snapshot *s, struct job *job)
{
	struct explanation usual = explain_among_others(s, job), stuck = explain_stuck(s);
	int64_t deadline = expiry_of(s->db, job);

	if (deadline)
		usual.message = db_printf(s->db, "it expires in %s unless it starts; %s",
		    until(s, deadline).s, usual.message);
	if (!stuck.message || state_is_final(job->state))
		return usual;
	if (usual.reason == REASON_READY)
		return stuck;
	return explanation(s, usual.reason, stuck.command, "%s; besides, %.*s", usual.message,
	    (int)(strlen(stuck.message) - strlen(stuck.command) - strlen(": ")), stuck.message);
}
