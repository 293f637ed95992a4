#include "workerd/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "lib/os/user.h"
#include "proto/files/dir.h"
#include "workerd/channel.h"
#include "workerd/lease.h"
#include "workerd/worker.h"

#define RETRY_MAX 250	 /* between tries to connect */
#define HEARTBEAT_MIN 50 /* between heartbeats, however near the deadline */

/* Only results are asked about more than one at a time; they are numbered from ASK_RESULT. */
enum {
	ASK_HELLO,
	ASK_HEARTBEAT,
	ASK_DRAINING,
	ASK_RESULT
};

static struct {
	struct channel *channel;
	bool accepted; /* its hello was */
	bool awaiting; /* the reply to the hello or heartbeat sent at asked_at */
	bool pinged;
	int64_t asked_at;
	uint32_t last_id;
	GHashTable *reported; /* attempts, by the id of their job.done */
} peer;

static struct event *timer; /* for the next heartbeat, or the next try to connect */
static int64_t heartbeat_ms, lease_ms;
static int64_t lost_at, retry_ms;
static bool complained;
static bool draining, drained; /* we want no more jobs; none will come */
static bool refused;	       /* for good */

/* A worker of the supervisor's own is replaced by the next one; so it need not wait for long. */
static bool
work_is_over(void)
{
	bool holding = attempts_finished() != NULL;

	if (attempts_running() > 0)
		return false;
	if (refused)
		return true;
	if (peer.channel)
		return (drained || (draining && !peer.accepted)) && !holding;
	return (worker.supervised || draining) && (!holding || steady_now() - lost_at >= lease_ms);
}

static void
exit_if_over(void)
{
	if (!work_is_over())
		return;
	if (attempts_finished())
		worker_log("exiting with %u result(s) that no supervisor took",
		    g_list_length(attempts_finished()));
	worker_exit(refused ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void
ask_for_lease(uint32_t id, const char *method, const json_t *body)
{
	peer.asked_at = steady_now();
	peer.awaiting = true;
	peer.pinged = false;
	wire_request(channel_out(peer.channel), id, method, body);
}

static void
plan_heartbeat(void)
{
	int64_t gap = peer.pinged ? 0 : heartbeat_ms;

	if (peer.awaiting || !peer.accepted)
		return;
	if (attempts_running() > 0)
		gap = MIN(gap, MAX((lease_deadline() - peer.asked_at) / 4, HEARTBEAT_MIN));
	timer_set(timer, peer.asked_at + gap - steady_now());
}

static void
on_lease(const json_t *reply)
{
	int64_t granted = get_int(reply, "lease_ms", 0);

	peer.awaiting = false;
	heartbeat_ms = MAX(get_int(reply, "heartbeat_ms", heartbeat_ms), 1);
	lease_ms = MAX(lease_ms, granted);
	attempts_renew(peer.asked_at + granted);
	plan_heartbeat();
}

static void
send_result(struct attempt *a)
{
	peer.last_id = MAX(peer.last_id + 1, ASK_RESULT);
	g_hash_table_insert(peer.reported, GUINT_TO_POINTER(peer.last_id), a);
	wire_request(channel_out(peer.channel), peer.last_id, "job.done", a->result);
}

void
link_report(struct attempt *a)
{
	if (peer.accepted)
		send_result(a);
	else
		exit_if_over();
}

static void
on_acknowledged(const struct message *msg)
{
	struct attempt *a = g_hash_table_lookup(peer.reported, GUINT_TO_POINTER(msg->id));

	if (!a)
		return;
	if (msg->error)
		worker_log("the result of job %" G_GINT64_FORMAT " was refused: %s", a->id,
		    msg->error->message);
	g_hash_table_remove(peer.reported, GUINT_TO_POINTER(msg->id));
	attempt_forget(a);
}

static void
say_hello(void)
{
	g_autoptr(json_t) hello = json_pack("{si sI sO s[] so sb so sb}", "version", WORKER_VERSION,
	    "slots", (json_int_t)worker.slots, "queues", worker.queues, "tasks", "kinds",
	    attempts_kinds(), "allow_shell_jobs", worker.allow_shell_jobs, "running",
	    attempts_list(), "draining", draining);

	ask_for_lease(ASK_HELLO, "worker.hello", hello);
}

static void
ask_to_drain(void)
{
	if (peer.accepted && draining && !drained)
		wire_request(channel_out(peer.channel), ASK_DRAINING, "worker.draining", NULL);
}

static void
on_accepted(const json_t *reply)
{
	if (complained)
		worker_log("connected to the supervisor");
	complained = false;
	retry_ms = 0;
	peer.accepted = true;
	for (GList *l = attempts_finished(); l; l = l->next)
		send_result(l->data);
	on_lease(reply);
	ask_to_drain();
}

static void
on_rejected(const GError *err)
{
	bool passing = err->code == ERR_WRONG_STATE || err->code == ERR_STORE_UNAVAILABLE ||
	    err->code == ERR_INTERNAL || err->code == ERR_NOT_RUNNING;

	if (!complained || !passing)
		worker_log("the supervisor refuses this worker: %s", err->message);
	complained = true;
	refused = !passing;
	if (refused || err->code == ERR_WRONG_STATE) {
		/* It has given up on what we hold, so our results can only keep us out. */
		while (attempts_running() == 0 && attempts_finished())
			attempt_forget(attempts_finished()->data);
		attempts_stop_all(OUTCOME_INTERRUPTED, true);
	}
	channel_hang_up(peer.channel);
}

static void
on_reply(const struct message *msg)
{
	if (msg->id == ASK_HELLO && msg->error)
		on_rejected(msg->error);
	else if (msg->id == ASK_HELLO)
		on_accepted(msg->body);
	else if (msg->id == ASK_HEARTBEAT)
		on_lease(msg->body);
	else if (msg->id == ASK_DRAINING)
		drained = true;
	else
		on_acknowledged(msg);
	exit_if_over();
}

static void
on_run(json_t *job)
{
	guint before = attempts_running();

	/* If it came too late, the next should not. */
	peer.pinged |= lease_expired();
	attempt_start(job);
	if (peer.pinged || (before == 0 && attempts_running() > 0))
		plan_heartbeat();
}

static void
on_stop(json_t *body)
{
	attempt_stop(get_int(body, "id", 0), get_int(body, "attempt", 0), get_bool(body, "now"));
}

static void
on_ping(json_t *body)
{
	peer.pinged = true;
	plan_heartbeat();
}

static void
on_drain(json_t *body)
{
	draining = drained = true;
	exit_if_over();
}

static const struct {
	const char *method;
	void (*handle)(json_t *body);
} notifications[] = {
	{ "job.run", on_run },
	{ "job.stop", on_stop },
	{ "worker.ping", on_ping },
	{ "worker.drain", on_drain },
};

static void
on_message(const struct message *msg, void *arg)
{
	if (msg->type == MESSAGE_REPLY)
		on_reply(msg);
	if (msg->type != MESSAGE_NOTIFICATION || !msg->body)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(notifications); i++)
		if (strcmp(msg->method, notifications[i].method) == 0)
			notifications[i].handle(msg->body);
}

static void
retry_later(void)
{
	timer_set(timer, retry_ms);
	retry_ms = MIN(2 * retry_ms + 1, RETRY_MAX);
}

static void
on_close(void *arg)
{
	if (peer.accepted)
		lost_at = steady_now();
	g_clear_pointer(&peer.channel, channel_free);
	g_hash_table_remove_all(peer.reported);
	peer.accepted = peer.awaiting = drained = false;
	retry_later();
}

static int
open_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || dir_connect(fd, worker.dir) == 0)
		return fd;

	int why = errno;

	close(fd);
	errno = why;
	return -1;
}

static void
try_to_connect(void)
{
	g_autoptr(GError) err = NULL;

	if (!refused && !become_owner_of(worker.dir, &err)) {
		worker_log("%s", err->message);
		refused = true;
	}

	int fd = refused ? -1 : open_socket();
	int why = errno;

	if (fd >= 0) {
		peer.channel = channel_new(fd, on_message, on_close, NULL);
		say_hello();
		return;
	}
	retry_later();
	if (why == EAGAIN && !refused) /* it is there, but busy */
		return;
	if (!complained && !refused && !work_is_over()) {
		worker_log("waiting for a supervisor in %s: %s", worker.dir, g_strerror(why));
		complained = true;
	}
	exit_if_over();
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	if (peer.channel)
		ask_for_lease(ASK_HEARTBEAT, "worker.heartbeat", NULL);
	else
		try_to_connect();
}

void
link_drain(void)
{
	draining = true;
	ask_to_drain();
	exit_if_over();
}

void
link_init(void)
{
	peer.reported = g_hash_table_new(NULL, NULL);
	timer = evtimer_new(worker.base, on_timer, NULL);
	heartbeat_ms = SECOND;
	try_to_connect();
}

void
link_free(void)
{
	g_clear_pointer(&peer.channel, channel_free);
	g_hash_table_unref(peer.reported);
	event_free(timer);
}
