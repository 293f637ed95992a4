/*
 * Tasks, programs and shell commands.  Each runs under a keeper, which is started when a slot first
 * needs one.  The worker is the second line: it kills a keeper that fails in its duties, and all
 * that then falls to it.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/kill_loop.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "workerd/attempt.h"
#include "workerd/channel.h"
#include "workerd/keeper.h"
#include "workerd/result.h"
#include "workerd/worker.h"

#define REPORT_WITHIN 750	 /* of the KILL that a keeper should have sent */
#define IDLE_LIMIT (10 * SECOND) /* for all but one */

struct keeper {
	pid_t pid;
	int64_t start;
	struct channel *channel;
	struct attempt *attempt;
	bool dismissed;
	int64_t due;	     /* when its report is overdue */
	struct event *timer; /* for that, or for its idle limit */
	json_t *verdict;     /* the attempt's result, should the keeper give none */
};

static GHashTable *keepers; /* those not yet reaped, by pid */
static GQueue idle;	    /* the last one used comes first */
static GSList *fallen;	    /* reaped, and their jobs' processes may still live */
static struct event *child_signal;
static struct kill_loop *orphan_killer;

static void
keeper_free(struct keeper *k)
{
	keeper_record_remove(worker.dir, k->pid);
	channel_free(k->channel);
	descriptors_return(1);
	event_free(k->timer);
	json_decref(k->verdict);
	g_free(k);
}

/* It gets no more jobs.  An idle keeper exits when it sees the end of its channel. */
static void
dismiss(struct keeper *k)
{
	k->dismissed = true;
	g_queue_remove(&idle, k);
	evtimer_del(k->timer);
	channel_hang_up(k->channel);
}

static void
condemn(struct keeper *k, json_t *verdict)
{
	if (k->verdict)
		json_decref(verdict);
	else
		k->verdict = verdict;
	kill(k->pid, SIGKILL);
	dismiss(k);
}

static void
on_report(const struct message *msg, void *arg)
{
	struct keeper *k = arg;
	struct attempt *a = msg->body ? g_steal_pointer(&k->attempt) : NULL;

	if (!a)
		return;
	if (!k->dismissed) {
		g_queue_push_head(&idle, k);
		timer_set(k->timer, IDLE_LIMIT);
	}
	attempt_finish(a, json_incref(msg->body));
}

static void
on_hang_up(void *keeper)
{
	dismiss(keeper);
}

static void
on_keeper_timer(evutil_socket_t fd, short what, void *arg)
{
	struct keeper *k = arg;
	const struct attempt *a = k->attempt;

	if (a) {
		worker_log(
		    "keeper %d did not end job %" G_GINT64_FORMAT "; killing both", k->pid, a->id);
		condemn(k, result_ended(a->stopping ? a->ending : OUTCOME_TIMED_OUT, a->job));
	} else if (idle.length > 1) {
		dismiss(k);
	}
}

/* A child that is older than every fallen keeper was inherited from whatever started us. */
static bool
is_no_orphan(const struct proc *child, void *arg)
{
	if (g_hash_table_contains(keepers, &child->pid))
		return true;
	for (const GSList *l = fallen; l; l = l->next)
		if (child->start >= ((struct keeper *)l->data)->start)
			return false;
	return true;
}

static bool
kill_orphans(void *arg)
{
	return proctree_kill_descendants(is_no_orphan, NULL);
}

static void
on_orphans_gone(void *arg)
{
	while (fallen) {
		struct keeper *k = fallen->data;

		fallen = g_slist_delete_link(fallen, fallen);
		attempt_finish(k->attempt, g_steal_pointer(&k->verdict));
		keeper_free(k);
	}
}

static const struct kill_loop_ops orphan_ops = { kill_orphans, on_orphans_gone };

static void
on_keeper_dead(struct keeper *k, int status)
{
	g_hash_table_remove(keepers, &k->pid);
	dismiss(k);
	channel_catch_up(k->channel);
	if (!k->attempt) {
		keeper_free(k);
		return;
	}
	if (!k->verdict && WIFSIGNALED(status))
		k->verdict = result_error(OUTCOME_STALLED, "its keeper (pid %d) died of signal %d",
		    k->pid, WTERMSIG(status));
	if (!k->verdict)
		k->verdict = result_error(OUTCOME_STALLED,
		    "its keeper (pid %d) exited with code %d", k->pid, WEXITSTATUS(status));
	fallen = g_slist_prepend(fallen, k);
	kill_loop_start(orphan_killer);
}

static void
on_child_signal(evutil_socket_t sig, short what, void *arg)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
		struct keeper *k = g_hash_table_lookup(keepers, &pid);

		/* A stopped keeper enforces nothing, and its job would block on a full pipe. */
		if (k && WIFSTOPPED(status))
			condemn(k,
			    result_error(OUTCOME_STALLED, "its keeper (pid %d) was stopped", pid));
		else if (k)
			on_keeper_dead(k, status);
	}
}

static void
command_init(void)
{
	keepers = g_hash_table_new(g_int_hash, g_int_equal);
	orphan_killer = kill_loop_new(worker.base, &orphan_ops, NULL);
	child_signal = evsignal_new(worker.base, SIGCHLD, on_child_signal, NULL);
	evsignal_add(child_signal, NULL);
}

/* NULL, with errno, if there is nothing to start one with. */
static struct keeper *
keeper_new(void)
{
	struct proc p = { 0 };
	int fd;

	if (!descriptors_take(1)) {
		errno = EMFILE;
		return NULL;
	}

	pid_t pid = keeper_spawn(&fd);

	if (pid < 0) {
		descriptors_return(1);
		return NULL;
	}
	proc_read(pid, &p);

	struct keeper *k = g_new(struct keeper, 1);

	*k = (struct keeper){
		.pid = pid,
		.start = p.start,
		.channel = channel_new(fd, on_report, on_hang_up, k),
		.timer = evtimer_new(worker.base, on_keeper_timer, k),
	};
	g_hash_table_insert(keepers, &k->pid, k);
	return k;
}

static void
expect_kill_within(struct keeper *k, int64_t ms)
{
	if (steady_now() + ms < k->due) {
		k->due = steady_now() + ms;
		timer_set(k->timer, ms + REPORT_WITHIN);
	}
}

static void
command_start(struct attempt *a)
{
	if (!keepers)
		command_init();

	struct keeper *k = idle.length > 0 ? g_queue_pop_head(&idle) : keeper_new();
	int64_t timeout = get_int(a->job, "timeout_ms", 0);

	if (!k) {
		attempt_finish(a,
		    result_unstarted(
			OUTCOME_INTERRUPTED, "cannot start a keeper: %s", g_strerror(errno)));
		return;
	}
	a->state = k;
	k->attempt = a;
	k->due = INT64_MAX;
	evtimer_del(k->timer);
	if (timeout > 0)
		expect_kill_within(k, timeout + get_int(a->job, "kill_grace_ms", 0));
	wire_notification(channel_out(k->channel), "job.run", a->job);
}

static void
command_stop(struct attempt *a, bool now)
{
	struct keeper *k = a->state;
	g_autoptr(json_t) order = json_pack("{si sb}", "ending", a->ending, "now", now);

	if (k->dismissed)
		return;
	wire_notification(channel_out(k->channel), "job.stop", order);
	expect_kill_within(k, now ? 0 : get_int(a->job, "kill_grace_ms", 0));
}

static void
command_free(void)
{
	if (!keepers)
		return;

	g_autoptr(GList) all = g_hash_table_get_values(keepers);

	for (GList *l = all; l; l = l->next)
		dismiss(l->data);
	for (GList *l = all; l; l = l->next) {
		struct keeper *k = l->data;
		int status;

		while (waitpid(k->pid, &status, WUNTRACED) > 0 && WIFSTOPPED(status))
			kill(k->pid, SIGKILL);
		keeper_free(k);
	}
	g_hash_table_unref(keepers);
	kill_loop_free(orphan_killer);
	event_free(child_signal);
}

const struct kind command_kind = { "command", command_start, command_stop, command_free };
