/* Which process is behind a worker's connection, and which of the last run's are still away. */
#include "lib/base/clock.h"
#include "supervisord/pool/process.h"

static bool
descends_from(struct proc it, const struct process *p)
{
	while (it.session != p->pid)
		if (it.parent <= 1 || !proc_read(it.parent, &it))
			return false;
	return true;
}

static struct process *
find(const struct proc *peer)
{
	struct process *wrapper = NULL;
	struct process *p;

	EACH (p, processes) {
		if (p->dead)
			continue;
		if (p->pid == peer->pid || (p->speaker == peer->pid && descends_from(*peer, p)))
			return p;
		/* A pool's command may be a script that starts the worker. */
		if (p->custom && !p->attached && descends_from(*peer, p))
			wrapper = p;
	}
	return wrapper;
}

struct process *
pool_attach(pid_t pid)
{
	struct proc peer = { .pid = pid };

	if (pid > 0 && !proc_read(pid, &peer))
		peer = (struct proc){ .pid = pid };

	struct process *p = pid > 0 ? find(&peer) : NULL;

	if (!p) {
		p = process_new(pid, peer.start);
		p->speaker = pid;
		process_watch(p);
	} else if (p->speaker != pid) {
		p->speaker = pid;
		roster_write(p);
	}
	if (p->missing)
		processes_changed();
	p->attached = true;
	p->missing = p->told = false;
	p->silent_at = 0;
	pool_note_heartbeat(p);
	process_schedule(p);
	return p;
}

void
pool_note_heartbeat(struct process *p)
{
	bool unwatched = !p->silent_at;

	/* Never earlier: it learns of a timeout that a reload shortened only from our next reply.
	 */
	if (p->timeout)
		p->silent_at = MAX(p->silent_at, steady_now() + p->timeout);
	if (unwatched && p->timeout)
		process_schedule(p);
}

void
pool_detach(struct process *p)
{
	p->attached = false;
	if (!p->pid)
		event_active(p->timer, EV_TIMEOUT, 0);
}

pid_t
pool_pid(const struct process *p)
{
	return p->pid;
}

const char *
pool_name(const struct process *p)
{
	return p->pool;
}

int
pool_missing(void)
{
	int count = 0;

	for (guint i = 0; i < processes->len; i++)
		count += ((struct process *)processes->pdata[i])->missing;
	return count;
}

int64_t
pool_missing_lease(void)
{
	int64_t lease = 0;
	const struct process *p;

	EACH (p, processes) {
		if (p->missing)
			lease = MAX(lease, p->lease);
	}
	return lease;
}
