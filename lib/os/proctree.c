#include "lib/os/proctree.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/os/cgroup.h"

#define FIRST_PAUSE_US 250
#define MAX_PAUSE_US 250000

static int64_t reaped_cpu_us, reaped_peak_memory;

bool
proctree_contain(void)
{
	return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

/* Removes the children of parent from one list, and adds those that are not exempt to the other. */
static void
move_children(GArray *from, GArray *to, struct proc parent, proc_filter_fn *is_exempt, void *arg)
{
	for (guint i = from->len; i-- > 0;) {
		const struct proc *p = &g_array_index(from, struct proc, i);

		/* If it is older than its parent, that pid was reused while we read /proc. */
		if (p->parent != parent.pid || p->start < parent.start)
			continue;
		if (is_exempt == NULL || !is_exempt(p, arg))
			g_array_append_vals(to, p, 1);
		g_array_remove_index_fast(from, i);
	}
}

GArray *
proctree_list(proc_filter_fn *is_exempt, void *arg)
{
	g_autoptr(GArray) all = proc_list();

	return all != NULL ? proctree_choose(all, is_exempt, arg) : NULL;
}

GArray *
proctree_choose(GArray *others, proc_filter_fn *is_exempt, void *arg)
{
	GArray *tree = g_array_new(false, false, sizeof(struct proc));

	move_children(others, tree, (struct proc){ .pid = getpid() }, is_exempt, arg);
	for (guint i = 0; i < tree->len; i++)
		move_children(others, tree, g_array_index(tree, struct proc, i), NULL, NULL);
	return tree;
}

void
proctree_signal_group(pid_t group, int sig)
{
	if (group > 1)
		kill(-group, sig);
}

void
proctree_terminate(pid_t group)
{
	proctree_terminate_with(group, SIGTERM);
}

void
proctree_terminate_with(pid_t group, int sig)
{
	g_autoptr(GArray) tree = proctree_list(NULL, NULL);

	/*
	 * Signalling the group as a whole also reaches members that were forked after the list was
	 * read.  CONT lets a stopped process act on the signal.
	 */
	proctree_signal_group(group, sig);
	proctree_signal_group(group, SIGCONT);
	for (guint i = 0; tree != NULL && i < tree->len; i++) {
		const struct proc *p = &g_array_index(tree, struct proc, i);

		if (p->group != group && proc_kill(p, sig))
			proc_kill(p, SIGCONT);
	}
}

bool
proctree_kill(const struct proc *p)
{
	if (proc_kill(p, SIGKILL))
		return true;
	if (errno != EPERM)
		return false;

	bool killed = cgroup_kill_process(p);

	errno = EPERM;
	return killed;
}

bool
proctree_kill_descendants(proc_filter_fn *is_exempt, void *arg)
{
	g_autoptr(GArray) tree = proctree_list(is_exempt, arg);

	for (guint i = 0; tree != NULL && i < tree->len; i++)
		proctree_kill(&g_array_index(tree, struct proc, i));
	return tree != NULL && tree->len == 0;
}

/*
 * Killing whole groups catches processes that fork faster than /proc can be read.  Returns a
 * process that may not be signalled, or 0.
 */
static pid_t
kill_descendants_and_their_groups(void)
{
	pid_t refused = 0;
	g_autoptr(GArray) tree = proctree_list(NULL, NULL);
	bool leads_session = getsid(0) == getpid();

	for (guint i = 0; tree != NULL && i < tree->len; i++) {
		const struct proc *p = &g_array_index(tree, struct proc, i);

		/* Unless we lead the session, a child may have joined a group of strangers. */
		if (leads_session && p->parent == getpid() && p->group != getpgrp())
			proctree_signal_group(p->group, SIGKILL);
		if (!proctree_kill(p) && errno == EPERM && !p->dead && !refused)
			refused = p->pid;
	}
	return refused;
}

pid_t
proctree_reap(int *status)
{
	struct rusage used;
	pid_t pid = wait4(-1, status, WNOHANG | __WALL, &used);

	if (pid <= 0)
		return pid;
	reaped_cpu_us += (int64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * G_USEC_PER_SEC +
	    used.ru_utime.tv_usec + used.ru_stime.tv_usec;
	reaped_peak_memory = MAX(reaped_peak_memory, (int64_t)used.ru_maxrss * 1024);
	return pid;
}

struct usage
proctree_take_usage(void)
{
	struct usage usage = { reaped_cpu_us / 1000, reaped_peak_memory };

	reaped_cpu_us = reaped_peak_memory = 0;
	return usage;
}

static pid_t unkillable; /* as of the latest round */

/* Reaps the dead and kills the living.  Returns true if no child was left to kill. */
static bool
reap_and_kill_once(void)
{
	pid_t pid;

	while ((pid = proctree_reap(NULL)) > 0)
		continue;
	unkillable = pid == 0 ? kill_descendants_and_their_groups() : 0;
	return pid != 0;
}

static bool
is_gone_or_unkillable(void)
{
	return reap_and_kill_once() || unkillable;
}

pid_t
proctree_try_kill_and_reap(void)
{
	proctree_wait_until(is_gone_or_unkillable);
	return unkillable;
}

void
proctree_kill_and_reap(void)
{
	proctree_wait_until(reap_and_kill_once);
}

void
proctree_wait_until(bool (*all_gone)(void))
{
	for (gulong us = FIRST_PAUSE_US; !all_gone(); us = MIN(2 * us, MAX_PAUSE_US))
		g_usleep(us);
}
