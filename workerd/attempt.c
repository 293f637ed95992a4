#include "workerd/attempt.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "workerd/lease.h"
#include "workerd/result.h"
#include "workerd/worker.h"

static GQueue running, finished;
static struct event *lease_timer;
static void (*report_finished)(struct attempt *a);
static void (*report_unkillable)(void);

static void
move_to_finished(struct attempt *a)
{
	g_queue_unlink(&running, &a->node);
	g_queue_push_tail_link(&finished, &a->node);
	report_finished(a);
}

static void
end_report_delay(evutil_socket_t fd, short what, void *arg)
{
	struct attempt *a = arg;

	g_clear_pointer(&a->report_delay, event_free);
	move_to_finished(a);
}

/* Completes the result with the keys that every kind of job has. */
static void
set_result(struct attempt *a, json_t *result)
{
	set_int(result, "id", a->job.id);
	set_int(result, "attempt", a->job.attempt);
	if (!json_object_get(result, "duration_ms"))
		set_int(result, "duration_ms", steady_now() - a->started_at);
	a->result = result;
	job_run_clear(&a->job);
}

/* Logs the reason, at most once a minute. */
static void
warn_of_lacking_resource(const json_t *result)
{
	static int64_t next_warning;

	if (steady_now() < next_warning)
		return;
	next_warning = steady_now() + MINUTE;
	worker_log("jobs are waiting: %s", get_str(result, "error"));
}

void
attempt_finish(struct attempt *a, json_t *result)
{
	set_result(a, result);
	if (!json_is_false(json_object_get(result, "started")) ||
	    !str_is(result, "outcome", outcome_names[OUTCOME_INTERRUPTED])) {
		move_to_finished(a);
		return;
	}
	/*
	 * The worker lacked a resource.  Hold the slot for 1 s before reporting, or the job would
	 * be sent straight back and fail in the same way.
	 */
	warn_of_lacking_resource(result);
	a->report_delay = evtimer_new(worker.base, end_report_delay, a);
	timer_set(a->report_delay, SECOND);
}

/*
 * Returns NULL if the attempt may start, and otherwise its result.  The supervisor sends no such
 * job unless it has a bug, or the lease ran out while the message was on its way.
 */
static json_t *
check_can_start(const struct attempt *a)
{
	if (!a->kind)
		return result_not_started(OUTCOME_UNRECOVERABLE,
		    "drover-workerd " PACKAGE_VERSION " does not know this kind of job");
	if (get_bool(a->job.message, "guarded") && !worker.allow_shell_jobs)
		return result_not_started(OUTCOME_UNRECOVERABLE,
		    "this worker does not allow shell jobs; start it with --allow-shell-jobs");
	if (lease_expired())
		return result_lease_expired();
	return NULL;
}

static void
set_lease_timer(void)
{
	if (evtimer_pending(lease_timer, NULL))
		return;

	/* It looks at least once a second, or it could not tell that it was suspended. */
	int64_t at = MIN(lease_deadline(), steady_now() + SECOND);

	lease_expect_wakeup(running.length > 0 ? at : 0);
	if (running.length > 0)
		timer_set(lease_timer, at - steady_now());
}

void
attempt_start(struct job_run job, const struct kind *kind)
{
	struct attempt *a = g_new(struct attempt, 1);

	*a = (struct attempt){
		.job = job,
		.started_at = steady_now(),
		.kind = kind,
		.node.data = a,
	};
	g_queue_push_tail_link(&running, &a->node);

	json_t *refused = check_can_start(a);

	if (refused) {
		set_result(a, refused);
		move_to_finished(a);
		return;
	}
	a->kind->start(a);
	set_lease_timer();
}

/* The first request decides the outcome.  A later one can only cut the kill grace short. */
static void
request_stop(struct attempt *a, enum outcome outcome, bool now)
{
	if (a->report_delay) {
		end_report_delay(-1, 0, a);
		return;
	}
	if (!a->stopping)
		a->stop_outcome = outcome;
	a->stopping = true;
	a->kind->stop(a, now);
}

void
attempt_stop(int64_t job_id, int64_t number, bool now)
{
	for (GList *l = running.head; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->job.id == job_id && a->job.attempt == number) {
			request_stop(a, OUTCOME_INTERRUPTED, now);
			return;
		}
	}
}

void
attempts_stop_all(enum outcome outcome, bool now)
{
	for (GList *l = running.head, *next; l; l = next) {
		next = l->next;
		request_stop(l->data, outcome, now);
	}
}

/* Kills all running attempts if the lease has run out. */
static void
enforce_lease(void)
{
	static int64_t enforced; /* the last deadline that we acted on */

	if (running.length == 0 || !lease_expired() || enforced == lease_deadline())
		return;
	enforced = lease_deadline();
	worker_log("the lease has run out; killing %u running job(s)", running.length);
	attempts_stop_all(OUTCOME_STALLED, true);
}

static void
on_lease_timer(evutil_socket_t fd, short what, void *arg)
{
	if (lease_expired()) {
		lease_expect_wakeup(0);
		enforce_lease();
	} else {
		set_lease_timer();
	}
}

void
attempts_renew_lease(int64_t deadline)
{
	enforce_lease();
	lease_extend(deadline);
	set_lease_timer();
}

void
attempt_free(struct attempt *a)
{
	g_queue_unlink(&finished, &a->node);
	json_decref(a->result);
	g_free(a);
}

guint
attempts_running(void)
{
	return running.length;
}

GList *
attempts_finished(void)
{
	return finished.head;
}

static void
add_to_list(void *attempt, void *list)
{
	const struct attempt *a = attempt;

	json_array_append_new(list,
	    json_pack(
		"{sIsI}", "id", (json_int_t)a->job.id, "attempt", (json_int_t)a->job.attempt));
}

json_t *
attempts_to_json(void)
{
	json_t *list = json_array();

	g_queue_foreach(&running, add_to_list, list);
	g_queue_foreach(&finished, add_to_list, list);
	return list;
}

void
attempt_note_unkillable(struct attempt *a, pid_t pid)
{
	if (!a->unkillable)
		worker_log("process %d of job %" G_GINT64_FORMAT
			   " may not be signalled; waiting for it to end",
		    pid, a->job.id);
	a->unkillable = pid;
	report_unkillable();
}

json_t *
attempts_unkillable(void)
{
	json_t *list = json_array();

	for (const GList *l = running.head; l; l = l->next) {
		const struct attempt *a = l->data;

		if (a->unkillable)
			json_array_append_new(list,
			    json_pack("{sI sI si}", "id", (json_int_t)a->job.id, "attempt",
				(json_int_t)a->job.attempt, "pid", (int)a->unkillable));
	}
	return list;
}

void
attempts_init(void (*on_finished)(struct attempt *a), void (*on_unkillable)(void))
{
	report_unkillable = on_unkillable;
	report_finished = on_finished;
	lease_timer = evtimer_new(worker.base, on_lease_timer, NULL);
}

void
attempts_free(void)
{
	while (finished.head)
		attempt_free(finished.head->data);
	event_free(lease_timer);
}
