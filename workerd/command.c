/*
 * The worker's side of its keepers.  A keeper is started when a command finds none idle, and is
 * reused afterwards.  It enforces the job's deadlines by itself.
 *
 * This file covers the failure of a keeper.  One that is stopped, or that does not report soon
 * after its job's KILL was due, is killed.  When a keeper dies, the job's processes become children
 * of the worker, which is a subreaper too.  The worker kills them, and reports the attempt only
 * when all are gone, so that a retry never overlaps it.
 */
#include "workerd/command.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/cgroup.h"
#include "lib/os/kill_loop.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "proto/launch.h"
#include "workerd/channel.h"
#include "workerd/descriptors.h"
#include "workerd/keeper_spawn.h"
#include "workerd/lease.h"
#include "workerd/result.h"
#include "workerd/worker.h"

/* How long a keeper may take to report, after its job's KILL was due. */
#define REPORT_TIMEOUT_MS 750

/* A keeper that is idle for this long exits, unless no other is idle. */
#define IDLE_TIMEOUT_MS (10 * SECOND)

struct keeper {
	pid_t pid;
	int64_t start; /* as in struct proc */
	struct channel *channel;
	struct attempt *attempt; /* NULL while it is idle */
	bool retired;		 /* it holds what a job left running, and may outlive us */
	bool disconnected;	 /* it gets no more messages */
	int64_t kill_due_at;	 /* when it should have killed its job; INT64_MAX for never */
	int64_t paused_ms;	 /* lease_paused_ms() when that was set */
	struct event *timer;	 /* for an overdue report, or for the idle timeout */
	json_t *fallback_result; /* the attempt's result if the keeper dies without reporting */
};

static GHashTable *keepers;  /* all that have not been reaped, by pid */
static GQueue idle_keepers;  /* the most recently used comes first */
static GSList *dead_keepers; /* they died during a job, whose processes may still be running */
static struct event *child_signal;
static struct kill_loop *orphan_killer;

static void
keeper_free(struct keeper *k)
{
	keeper_record_remove(worker.dir, k->pid);
	channel_free(k->channel);
	descriptors_release(1);
	event_free(k->timer);
	json_decref(k->fallback_result);
	g_free(k);
}

/* Gives the keeper no more jobs.  It exits when it sees the end of its socket. */
static void
disconnect_keeper(struct keeper *k)
{
	k->disconnected = true;
	g_queue_remove(&idle_keepers, k);
	evtimer_del(k->timer);
	channel_shutdown(k->channel);
}

/* Kills a keeper that has failed.  Takes ownership of the result; the first one given is kept. */
static void
kill_keeper(struct keeper *k, json_t *fallback_result)
{
	if (k->fallback_result)
		json_decref(fallback_result);
	else
		k->fallback_result = fallback_result;
	kill(k->pid, SIGKILL);
	disconnect_keeper(k);
}

static void
on_keeper_result(const struct message *msg, void *arg)
{
	struct keeper *k = arg;
	struct attempt *a = msg->body ? g_steal_pointer(&k->attempt) : NULL;

	if (!a)
		return;
	k->retired = json_object_del(msg->body, "retired") == 0;
	if (k->retired)
		disconnect_keeper(k);
	if (!k->disconnected) {
		g_queue_push_head(&idle_keepers, k);
		timer_set(k->timer, IDLE_TIMEOUT_MS);
	}
	attempt_finish(a, json_incref(msg->body));
}

/* The keeper has done all that it can, and killing it would help nobody. */
static void
on_unkillable(struct keeper *k, pid_t pid)
{
	if (!k->attempt)
		return;
	k->kill_due_at = 0;
	evtimer_del(k->timer);
	attempt_note_unkillable(k->attempt, pid);
}

static void
on_keeper_message(const struct message *msg, void *keeper)
{
	if (g_strcmp0(msg->method, "job.unkillable") == 0)
		on_unkillable(keeper, (pid_t)get_int(msg->body, "pid", 0));
	else
		on_keeper_result(msg, keeper);
}

static void
on_keeper_closed(void *keeper)
{
	disconnect_keeper(keeper);
}

static void
on_keeper_timer(evutil_socket_t fd, short what, void *arg)
{
	struct keeper *k = arg;
	const struct attempt *a = k->attempt;

	if (a && !a->stopping && lease_paused_ms() > k->paused_ms) {
		/* The keeper has put off the timeout too, by up to a second more than we have. */
		k->kill_due_at += lease_paused_ms() - k->paused_ms + SECOND;
		k->paused_ms = lease_paused_ms();
		timer_set(k->timer, k->kill_due_at - steady_now() + REPORT_TIMEOUT_MS);
	} else if (a) {
		worker_log("keeper %d did not end job %" G_GINT64_FORMAT "; killing both", k->pid,
		    a->job.id);
		kill_keeper(
		    k, result_stopped(a->stopping ? a->stop_outcome : OUTCOME_TIMED_OUT, &a->job));
	} else if (idle_keepers.length > 1) {
		disconnect_keeper(k);
	}
}

/*
 * Tells which of the worker's children must not be killed: living keepers, and any child that is
 * older than every dead keeper, which we inherited from the program that started us.
 */
static bool
is_not_job_orphan(const struct proc *child, void *arg)
{
	if (g_hash_table_contains(keepers, &child->pid))
		return true;
	for (const GSList *l = dead_keepers; l; l = l->next)
		if (child->start >= ((struct keeper *)l->data)->start)
			return false;
	return true;
}

static bool
kill_orphans(void *arg)
{
	bool all_gone = proctree_kill_descendants(is_not_job_orphan, NULL);

	/* A job of another user is killed by its root keeper, which we only wait for. */
	for (const GSList *l = dead_keepers; l; l = l->next)
		all_gone &= !launched_by(worker.dir, ((struct keeper *)l->data)->pid, NULL);
	return all_gone;
}

/* Reports the attempts of the dead keepers, now that none of their processes is left. */
static void
on_orphans_gone(void *arg)
{
	cgroup_remove_abandoned();
	while (dead_keepers) {
		struct keeper *k = dead_keepers->data;

		dead_keepers = g_slist_delete_link(dead_keepers, dead_keepers);
		attempt_finish(k->attempt, g_steal_pointer(&k->fallback_result));
		keeper_free(k);
	}
}

static const struct kill_loop_ops orphan_ops = { kill_orphans, on_orphans_gone };

static void
on_keeper_dead(struct keeper *k, int status)
{
	g_hash_table_remove(keepers, &k->pid);
	disconnect_keeper(k);
	/* It may have sent its result just before it died. */
	channel_read_pending(k->channel);
	if (!k->attempt) {
		keeper_free(k);
		return;
	}
	if (!k->fallback_result && WIFSIGNALED(status))
		k->fallback_result = result_error(OUTCOME_STALLED,
		    "its keeper (pid %d) died of signal %d", k->pid, WTERMSIG(status));
	if (!k->fallback_result)
		k->fallback_result = result_error(OUTCOME_STALLED,
		    "its keeper (pid %d) exited with code %d", k->pid, WEXITSTATUS(status));
	dead_keepers = g_slist_prepend(dead_keepers, k);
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
			kill_keeper(k,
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

/* Returns NULL, with errno set, if the worker lacks the resources to start one. */
static struct keeper *
keeper_new(void)
{
	struct proc p = { 0 };
	int fd;

	if (!descriptors_reserve(1)) {
		errno = EMFILE;
		return NULL;
	}

	pid_t pid = keeper_spawn(&fd);

	if (pid < 0) {
		descriptors_release(1);
		return NULL;
	}
	proc_read(pid, &p);

	struct keeper *k = g_new(struct keeper, 1);

	*k = (struct keeper){
		.pid = pid,
		.start = p.start,
		.channel = channel_new(fd, on_keeper_message, on_keeper_closed, k),
		.timer = evtimer_new(worker.base, on_keeper_timer, k),
	};
	g_hash_table_insert(keepers, &k->pid, k);
	return k;
}

/* Notes that the keeper should have killed its job by then, unless an earlier time is set. */
static void
expect_kill_within(struct keeper *k, int64_t ms)
{
	if (steady_now() + ms < k->kill_due_at) {
		k->kill_due_at = steady_now() + ms;
		k->paused_ms = lease_paused_ms();
		timer_set(k->timer, ms + REPORT_TIMEOUT_MS);
	}
}

static bool
command_can_run(const struct job_run *job)
{
	return job->shell != NULL || json_array_size(job->argv) > 0 || (job->run_as && job->task);
}

static void
command_start(struct attempt *a)
{
	if (!keepers)
		command_init();

	struct keeper *k = idle_keepers.length > 0 ? g_queue_pop_head(&idle_keepers) : keeper_new();

	if (!k) {
		attempt_finish(a,
		    result_not_started(
			OUTCOME_INTERRUPTED, "cannot start a keeper: %s", g_strerror(errno)));
		return;
	}
	a->kind_state = k;
	k->attempt = a;
	k->kill_due_at = INT64_MAX;
	evtimer_del(k->timer);
	if (a->job.timeout_ms > 0)
		expect_kill_within(k, a->job.timeout_ms + a->job.kill_grace_ms);
	channel_send_notification(k->channel, "job.run", a->job.message);
}

static void
command_stop(struct attempt *a, bool now)
{
	struct keeper *k = a->kind_state;
	g_autoptr(json_t) body = json_pack("{si sb}", "outcome", a->stop_outcome, "now", now);

	if (k->disconnected)
		return;
	channel_send_notification(k->channel, "job.stop", body);
	expect_kill_within(k, now ? 0 : a->job.kill_grace_ms);
}

/* Makes every keeper exit, and waits for it, unless it has retired. */
static void
command_free(void)
{
	if (!keepers)
		return;

	g_autoptr(GList) all = g_hash_table_get_values(keepers);

	for (GList *l = all; l; l = l->next)
		disconnect_keeper(l->data);
	for (GList *l = all; l; l = l->next) {
		struct keeper *k = l->data;
		int status;

		while (!k->retired && waitpid(k->pid, &status, WUNTRACED) > 0 && WIFSTOPPED(status))
			kill(k->pid, SIGKILL);
		keeper_free(k);
	}
	g_hash_table_unref(keepers);
	kill_loop_free(orphan_killer);
	event_free(child_signal);
}

const struct kind command_kind = { "command", command_can_run, command_start, command_stop,
	command_free };
