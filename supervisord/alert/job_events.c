#include "supervisord/alert/job_events.h"

#include <inttypes.h>

#include "supervisord/alert/events.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/jobs/on_failure.h"

notice_t *
job_notice_new(enum alert_event event, const struct job *job, const char *what)
{
	/* A summary counts deaths by name, but each gate needs an answer of its own. */
	g_autofree char *topic = event == EVENT_GATE_WAITING ?
	    g_strdup_printf("job %" PRId64, job->id) :
	    g_strconcat("job ", job->name, NULL);
	notice_t *n = notice_new(
	    event, topic, job->ran_on, "job %" PRId64 " (%s) %s", job->id, job->name, what);

	set_int(n->details, "job_id", job->id);
	set_str(n->details, "name", job->name);
	set_str(n->details, "queue", job->lane.queue);
	set_str(n->details, "schedule", job->schedule);
	set_int(n->details, "attempt", job->attempt);
	return n;
}

static void
on_dead(struct db *db, const struct job *job)
{
	if (!subscriptions_exist(db))
		return;

	bool is_held = job->state != JOB_DEAD;
	g_autoptr(notice_t) n =
	    job_notice_new(EVENT_JOB_DEAD, job, is_held ? "failed and is held" : "is dead");

	set_str(n->details, "error", job->error);
	notice_add_cause(n, "Error: %s", job->error ? job->error : "not known");
	if (job->attempt > 1)
		notice_add_cause(n, "That was attempt %" PRId64 ".", job->attempt);
	if (job->attempt > 0)
		notice_add_advice(n, "For all its output", "logs %" PRId64, job->id);
	notice_add_advice(n, "To run it again", "retry %" PRId64, job->id);
	if (is_held)
		notice_add_advice(n, "To give up", "cancel %" PRId64, job->id);
	event_record(db, n);
}

static void
on_gate(struct db *db, const struct job *job)
{
	if (!subscriptions_exist(db))
		return;

	g_autoptr(json_t) gate = json_loads(job->gate, 0, NULL);
	g_autoptr(notice_t) n = job_notice_new(EVENT_GATE_WAITING, job, "wants approval");
	const char *name = get_str(gate, "name"), *question = get_str(gate, "message");

	set_str(n->details, "gate", name);
	set_str(n->details, "question", question);
	notice_add_cause(n, "It waits at gate %s%s%s", name ? name : "", question ? ": " : ".",
	    question ? question : "");
	notice_add_advice(n, "To refuse", "reject %" PRId64, job->id);
	notice_add_advice(n, "To let it go on", "approve %" PRId64, job->id);
	event_record(db, n);
}

const struct job_alert_hooks job_alert_hooks = { on_dead, on_gate };

/* The columns are exit_code, duration_ms, stdout and stderr. */
static void
add_attempt(const struct cell *column, void *arg)
{
	notice_t *n = arg;

	json_object_set_new(
	    n->details, "exit_code", column[0].null ? json_null() : json_integer(column[0].n));
	set_int(n->details, "duration_ms", column[1].n);
	notice_add_output(n, "output", column[2].p, column[2].null ? 0 : column[2].n);
	notice_add_output(n, "standard error", column[3].p, column[3].null ? 0 : column[3].n);
}

void
job_notice_complete(struct db *db, notice_t *n)
{
	int64_t id = get_int(n->details, "job_id", 0);
	struct job *job = id ? job_read(db, id) : NULL;

	if (!job)
		return;

	const json_t *spec = job_spec(job);
	g_autofree char *command = job_task(spec) ? NULL : job_command(spec);

	if (command)
		notice_add_cause(n, "Command: %.300s", command);
	db_each(db, "attempt_end", ARGS(INT(id), INT(get_int(n->details, "attempt", 0))),
	    add_attempt, n);
}
