#include "supervisord/pool/orphans.h"
#include "lib/os/proctree.h"

static pid_t exempt_child;
static bool (*is_exempt)(pid_t child);

void
orphans_exempt_if(bool (*test)(pid_t child))
{
	is_exempt = test;
}

void
orphans_exempt(pid_t child)
{
	exempt_child = child;
}

/*
 * Whether a child of ours is not the dead worker's.  A living worker that is no subreaper sends us
 * orphans too, and may still want them.
 */
static bool
belongs_to_another(const struct proc *child, void *arg)
{
	const struct process *dead = arg;

	if (child->start < dead->start || child->pid == exempt_child || is_exempt(child->pid))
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

static bool
has_marker_of(const struct proc *it, void *arg)
{
	const struct process *dead = arg;
	g_autofree char *marker =
	    it->start >= dead->start ? proc_getenv(it->pid, WORKER_MARKER) : NULL;

	return marker && g_strcmp0(marker, dead->marker) == 0;
}

bool
orphans_kill(const struct process *p)
{
	if (p->is_child)
		return proctree_kill_descendants(belongs_to_another, (void *)p);
	/*
	 * An adopted worker's orphans go to init.  Those of drover-workerd are keepers, which must
	 * be left to end their own trees.  Those of another program are known by their marker.
	 */
	return !p->own_command || proctree_kill_matching(has_marker_of, (void *)p);
}
