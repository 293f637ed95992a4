/* What a dead worker leaves.  We are a subreaper, so a child's orphans become our children. */
#include <signal.h>

#include "lib/os/proctree.h"
#include "supervisord/pool/pools.h"
#include "supervisord/pool/process.h"

static pid_t helper;

void
pools_spare(pid_t child)
{
	helper = child;
}

/* A living worker that is no subreaper also sends us orphans, and may still want them. */
static bool
is_anothers(const struct proc *child, void *arg)
{
	const struct process *dead = arg;

	if (child->start < dead->start || child->pid == helper)
		return true;

	g_autofree char *marker = proc_getenv(child->pid, WORKER_MARKER);
	const struct process *p;

	EACH (p, processes) {
		if (!p->dead && p->pid &&
		    (p->pid == child->pid || p->pid == child->session ||
			(marker && g_strcmp0(marker, p->marker) == 0)))
			return true;
	}
	return false;
}

/*
 * An adopted worker's orphans go to init.  Keepers end their own trees, and must be let to; those
 * of another program are known by their marker.
 */
static bool
sweep_by_marker(const struct process *dead)
{
	g_autoptr(GArray) all = proc_list();
	bool clean = all;

	for (guint i = 0; all && i < all->len; i++) {
		const struct proc *it = &g_array_index(all, struct proc, i);
		g_autofree char *marker = !it->dead && it->start >= dead->start ?
		    proc_getenv(it->pid, WORKER_MARKER) :
		    NULL;

		if (marker && g_strcmp0(marker, dead->marker) == 0 && proc_kill(it, SIGKILL))
			clean = false;
	}
	return clean;
}

bool
orphans_sweep(const struct process *p)
{
	if (p->child)
		return proctree_kill_descendants(is_anothers, (void *)p);
	return !p->custom || sweep_by_marker(p);
}
