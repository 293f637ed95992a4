#include "workerd/attempt.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "workerd/lease.h"
#include "workerd/result.h"
#include "workerd/worker.h"

static const struct kind *const kinds[] = { &noop_kind, &command_kind, &http_kind };

static GQueue running, finished;
static struct event *lease_timer;
static void (*on_finished)(struct attempt *a);

static void
hand_over(struct attempt *a)
{
	g_queue_unlink(&running, &a->link);
	g_queue_push_tail_link(&finished, &a->link);
	on_finished(a);
}

static void
on_rested(evutil_socket_t fd, short what, void *arg)
{
	struct attempt *a = arg;

	g_clear_pointer(&a->rest, event_free);
	hand_over(a);
}

static void
set_result(struct attempt *a, json_t *result)
{
	set_int(result, "id", a->id);
	set_int(result, "attempt", a->number);
	if (!json_object_get(result, "duration_ms"))
		set_int(result, "duration_ms", steady_now() - a->began);
	a->result = result;
	g_clear_pointer(&a->job, json_decref);
}

static void
warn_of_want(const json_t *result)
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
		hand_over(a);
		return;
	}
	/* Reported at once, the job would come straight back to the same want. */
	warn_of_want(result);
	a->rest = evtimer_new(worker.base, on_rested, a);
	timer_set(a->rest, SECOND);
}

static const struct kind *
kind_of(const json_t *job)
{
	if (get_str(job, "url"))
		return &http_kind;
	if (get_str(job, "shell") || json_array_size(json_object_get(job, "argv")) > 0)
		return &command_kind;
	return str_is(job, "task", "noop") ? &noop_kind : NULL;
}

/* The supervisor sends no such job unless it is at fault, or a message crossed a deadline. */
static json_t *
refusal(const struct attempt *a)
{
	if (!a->kind)
		return result_unstarted(OUTCOME_UNRECOVERABLE,
		    "drover-workerd " PACKAGE_VERSION " does not know this kind of job");
	if (get_bool(a->job, "guarded") && !worker.allow_shell_jobs)
		return result_unstarted(OUTCOME_UNRECOVERABLE,
		    "this worker does not allow shell jobs; start it with --allow-shell-jobs");
	if (lease_expired())
		return result_unstarted(OUTCOME_INTERRUPTED, "it came after the worker's lease");
	return NULL;
}

static void
watch_lease(void)
{
	if (running.length > 0 && !evtimer_pending(lease_timer, NULL))
		timer_set(lease_timer, lease_deadline() - steady_now());
}

void
attempt_start(json_t *job)
{
	struct attempt *a = g_new(struct attempt, 1);

	*a = (struct attempt){
		.id = get_int(job, "id", 0),
		.number = get_int(job, "attempt", 0),
		.began = steady_now(),
		.job = json_incref(job),
		.kind = kind_of(job),
		.link.data = a,
	};
	g_queue_push_tail_link(&running, &a->link);

	json_t *refused = refusal(a);

	if (refused) {
		set_result(a, refused);
		hand_over(a);
		return;
	}
	a->kind->start(a);
	watch_lease();
}

static void
stop(struct attempt *a, enum outcome ending, bool now)
{
	if (a->rest) {
		on_rested(-1, 0, a);
		return;
	}
	if (!a->stopping)
		a->ending = ending;
	a->stopping = true;
	a->kind->stop(a, now);
}

void
attempt_stop(int64_t id, int64_t number, bool now)
{
	for (GList *l = running.head; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->id == id && a->number == number) {
			stop(a, OUTCOME_INTERRUPTED, now);
			return;
		}
	}
}

void
attempts_stop_all(enum outcome ending, bool now)
{
	for (GList *l = running.head, *next; l; l = next) {
		next = l->next;
		stop(l->data, ending, now);
	}
}

static void
enforce_lease(void)
{
	static int64_t enforced;

	if (running.length == 0 || !lease_expired() || enforced == lease_deadline())
		return;
	enforced = lease_deadline();
	worker_log("the lease has run out; killing %u running job(s)", running.length);
	attempts_stop_all(OUTCOME_STALLED, true);
}

static void
on_lease_timer(evutil_socket_t fd, short what, void *arg)
{
	if (lease_expired())
		enforce_lease();
	else
		watch_lease();
}

void
attempts_renew(int64_t deadline)
{
	enforce_lease();
	lease_extend(deadline);
	watch_lease();
}

void
attempt_forget(struct attempt *a)
{
	g_queue_unlink(&finished, &a->link);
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

	json_array_append_new(
	    list, json_pack("{sIsI}", "id", (json_int_t)a->id, "attempt", (json_int_t)a->number));
}

json_t *
attempts_list(void)
{
	json_t *list = json_array();

	g_queue_foreach(&running, add_to_list, list);
	g_queue_foreach(&finished, add_to_list, list);
	return list;
}

json_t *
attempts_kinds(void)
{
	json_t *names = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		json_array_append_new(names, value_str(kinds[i]->name));
	return names;
}

void
attempts_init(void (*on_each)(struct attempt *a))
{
	on_finished = on_each;
	lease_timer = evtimer_new(worker.base, on_lease_timer, NULL);
}

void
attempts_free(void)
{
	while (finished.head)
		attempt_forget(finished.head->data);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (kinds[i]->free)
			kinds[i]->free();
	event_free(lease_timer);
}
