#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/diagnosis/explain.h"
#include "supervisord/jobs/local_host.h"

#define SHOWN_MAX 1000

const char *
shown(struct db *db, const char *text)
{
	g_autofree char *head = g_strndup(text ? text : "", SHOWN_MAX);
	g_autofree char *safe = text_escape(head);

	return db_printf(db, "%s%s", safe, text && strlen(text) > SHOWN_MAX ? "..." : "");
}

static struct clock_text
since(const struct survey *s, int64_t then)
{
	return duration_text(MAX(s->db->now - then, 0));
}

static struct clock_text
until(const struct survey *s, int64_t then)
{
	return duration_text(MAX(then - s->db->now, 0));
}

static const char *
on_job(const struct survey *s, const char *verb, int64_t id)
{
	return db_printf(s->db, "%s %s %" PRId64, s->ctl, verb, id);
}

static const char *
on_queue(const struct survey *s, const char *verb, const char *queue, const char *options)
{
	g_autofree char *word = text_shell_word(queue);

	if (*queue == '-')
		return db_printf(s->db, "%s queue %s%s -- %s", s->ctl, verb, options, word);
	return db_printf(s->db, "%s queue %s %s%s", s->ctl, verb, word, options);
}

/* The words lead up to the command. */
static struct finding G_GNUC_PRINTF(4, 5)
    found(const struct survey *s, enum reason reason, const char *command, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *words = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	char *message = g_strconcat(words, command ? ": " : NULL, command, NULL);

	return (struct finding){ reason, db_keep(s->db, message, g_free), command };
}

static struct finding
unserved(const struct survey *s, const struct lane *lane, const struct prospect *p)
{
	if (p->service == SERVICE_READY)
		return found(s, p->reason, db_printf(s->db, "%s status", s->ctl),
		    "the workers for queue %s are starting, draining or crashing; to see which",
		    shown(s->db, lane->queue));

	char *command = NULL, *message = service_explain(p->service, lane, &command);

	return (struct finding){ p->reason, db_keep(s->db, message, g_free),
		db_keep(s->db, command, g_free) };
}

static struct finding
limited(const struct survey *s, const char *queue, const struct prospect *p)
{
	if (p->allowance.held == HELD_BY_MAX_RUNNING)
		return found(s, REASON_LIMIT, on_queue(s, "set", queue, " --max-running none"),
		    "queue %s is at its limit of --max-running %" PRId64 "; to lift the limit",
		    shown(s->db, queue), get_int(p->limits, "max_running", 0));
	return found(s, REASON_LIMIT, on_queue(s, "set", queue, " --rate none"),
	    "queue %s is at its limit of --rate %s, and may start another job in %s; "
	    "to lift the limit",
	    shown(s->db, queue), get_str(p->limits, "rate"), until(s, p->allowance.more_at).s);
}

static struct finding
crowded(const struct survey *s, const char *queue, const struct prospect *p)
{
	g_autoptr(GString) who = g_string_new(NULL);
	int64_t n = 0;

	for (; n < WORST && p->holders[n]; n++) {
		const json_t *job = p->holders[n];

		g_string_append_printf(who, "%sjob %" PRId64 " (%s, for %s on %s)", n ? ", " : "",
		    get_int(job, "id", 0), shown(s->db, get_str(job, "name")),
		    since(s, get_int(job, "started_at", 0)).s,
		    shown(s->db, get_str(job, "ran_on")));
	}
	if (p->taken > n)
		g_string_append_printf(who, " and %" PRId64 " more", p->taken - n);
	return found(s, REASON_NO_SLOT, on_job(s, "cancel", get_int(p->holders[0], "id", 0)),
	    "queue %s has %" PRId64 " slot%s for such a job, taken by %s; if %s is stuck",
	    shown(s->db, queue), p->slots, plural(p->slots), who->str,
	    n == 1 ? "it" : "the oldest");
}

struct finding
explain_lane(const struct survey *s, const struct lane *lane)
{
	struct prospect p = lane_prospect(s, lane);

	switch (p.reason) {
	case REASON_QUEUE_PAUSED:
		return found(s, p.reason, on_queue(s, "resume", lane->queue, ""),
		    "queue %s is paused; to let it run", shown(s->db, lane->queue));
	case REASON_NO_WORKER:
	case REASON_HOST_ABSENT:
		return unserved(s, lane, &p);
	case REASON_LIMIT:
		return limited(s, lane->queue, &p);
	case REASON_NO_SLOT:
		return crowded(s, lane->queue, &p);
	default:
		return found(s, REASON_READY, db_printf(s->db, "%s doctor", s->ctl),
		    "a slot is free, and the job should start in a moment; if it does not");
	}
}

static struct finding
on_lock(const struct survey *s, const struct job *job)
{
	const struct job *holder = job_query(s->db, "lock_owner", ARGS(TEXT(job->lock)));
	const char *lock = shown(s->db, job->lock);

	if (!holder || holder->id == job->id || state_is_final(holder->state))
		return found(s, REASON_LOCK, db_printf(s->db, "%s doctor", s->ctl),
		    "lock %s is being handed to the next in line; if that takes long", lock);

	const char *whose = db_printf(s->db, "lock %s is %s job %" PRId64 " (%s)", lock,
	    holder->started_at ? "held by" : "promised to", holder->id, shown(s->db, holder->name));

	if (holder->state == JOB_RUNNING)
		return found(s, REASON_LOCK, on_job(s, "cancel", holder->id),
		    "%s, running for %s on %s; if it is stuck", whose,
		    since(s, holder->started_at).s, shown(s->db, holder->ran_on));
	if (holder->state == JOB_PAUSED)
		return found(s, REASON_LOCK, on_job(s, "approve", holder->id),
		    "%s, which is paused at a gate; reject it, or let it go on", whose);
	return found(s, REASON_LOCK, on_job(s, "why", holder->id),
	    "%s, which is itself %s; to see what for", whose, job_state_names[holder->state]);
}

static struct finding
on_parents(const struct survey *s, const struct job *job)
{
	g_autoptr(json_t) first = db_row(s->db, "first_parent", ARGS(INT(job->id)));
	const struct job *parent = first ? job_read(s->db, get_int(first, "parent", 0)) : NULL;
	int64_t others = get_int(first, "parents", 1) - 1;

	if (!parent)
		return found(s, REASON_DEPENDENCY, db_printf(s->db, "%s doctor", s->ctl),
		    "the jobs that it runs after have just ended; if it stays blocked");
	return found(s, REASON_DEPENDENCY, on_job(s, "why", parent->id),
	    "it runs after job %" PRId64 " (%s), which is %s%s; to ask about that one", parent->id,
	    shown(s->db, parent->name), job_state_names[parent->state],
	    others ? db_printf(s->db, ", and %" PRId64 " more", others) : "");
}

static struct finding
in_backoff(const struct survey *s, const struct job *job)
{
	g_autoptr(json_t) last =
	    db_row(s->db, "attempt_outcome", ARGS(INT(job->id), INT(job->attempt)));
	const char *error = get_str(last, "error");

	return found(s, REASON_BACKOFF, on_job(s, "logs", job->id),
	    "attempt %" PRId64 " failed (%s), and the next is due in %s, at %s; to see its output",
	    job->attempt, shown(s->db, error ? error : get_str(last, "outcome")),
	    until(s, job->run_at).s, time_text(job->run_at).s);
}

static struct finding
at_gate(const struct survey *s, const struct job *job)
{
	g_autoptr(json_t) gate = job->gate ? json_loads(job->gate, 0, NULL) : NULL;
	const char *question = get_str(gate, "message");

	return found(s, REASON_GATE, on_job(s, "approve", job->id),
	    "it is paused at gate %s%s%s; reject it, or let it go on",
	    shown(s->db, get_str(gate, "name")),
	    question ? db_printf(s->db, " (%s)", shown(s->db, question)) : "",
	    job->lock ? db_printf(s->db, " and keeps lock %s", shown(s->db, job->lock)) : "");
}

static bool
host_is_alive(const struct survey *s, const char *name)
{
	json_t *host;
	size_t i;

	json_array_foreach (s->roster, i, host) {
		if (get_bool(host, "alive") && str_is(host, "host", name))
			return true;
	}
	return false;
}

static struct finding
under_way(const struct survey *s, struct job *job)
{
	g_autoptr(local_host_t) local = local_host_ref();
	int64_t timeout = job_timeout(local, job_spec(job));
	const char *where = db_printf(s->db, "attempt %" PRId64 " has run for %s on %s",
	    job->attempt, since(s, job->started_at).s, shown(s->db, job->ran_on));

	if (job->ran_on && !host_is_alive(s, job->ran_on))
		return found(s, REASON_RUNNING, db_printf(s->db, "%s hosts", s->ctl),
		    "%s, which has gone silent and is about to lose it; to see since when", where);
	if (job->requested_outcome != NO_OUTCOME)
		return found(s, REASON_RUNNING, db_printf(s->db, "%s doctor", s->ctl),
		    "%s, and will be %s once its processes are gone; if that takes long", where,
		    outcome_names[job->requested_outcome]);
	if (timeout && s->db->now - job->started_at > timeout)
		return found(s, REASON_RUNNING, on_job(s, "cancel", job->id),
		    "%s, past its timeout of %s, and will be evicted unless its worker ends it; "
		    "to end it now",
		    where, duration_text(timeout).s);
	return found(s, REASON_RUNNING, db_printf(s->db, "%s -f", on_job(s, "logs", job->id)),
	    "%s, with %s; to watch it", where,
	    timeout ? db_printf(s->db, "a timeout of %s", duration_text(timeout).s) : "no timeout");
}

static struct finding
finished(const struct survey *s, const struct job *job)
{
	if (job->state == JOB_COMPLETED)
		return found(s, REASON_FINISHED, on_job(s, "logs", job->id),
		    "it completed %s ago; to see its output", since(s, job->finished_at).s);
	if (job->state == JOB_CANCELLED && job->error)
		return found(s, REASON_FINISHED, on_job(s, "retry", job->id),
		    "%s ago it was %s; to run it again", since(s, job->finished_at).s,
		    shown(s->db, job->error));
	return found(s, REASON_FINISHED, on_job(s, "retry", job->id),
	    "it has been %s for %s%s; to run it again", job_state_names[job->state],
	    since(s, job->finished_at).s,
	    job->error ? db_printf(s->db, " (%s)", shown(s->db, job->error)) : "");
}

struct finding
explain_job(const struct survey *s, struct job *job)
{
	switch (job->state) {
	case JOB_BLOCKED:
		return job->waits_for_parents ? on_parents(s, job) : on_lock(s, job);
	case JOB_DELAYED:
		if (job->started_at)
			return in_backoff(s, job);
		return found(s, REASON_DELAY, on_job(s, "cancel", job->id),
		    "it is not due for %s, at %s; to call it off", until(s, job->run_at).s,
		    time_text(job->run_at).s);
	case JOB_WAITING:
		return explain_lane(s, &job->lane);
	case JOB_RUNNING:
		return under_way(s, job);
	case JOB_PAUSED:
		return at_gate(s, job);
	default:
		return finished(s, job);
	}
}
