/*
 * With their keeper gone, a service's processes are known by three things: the keeper's session,
 * the marker in their environment, and descent from a process that has either.  The session is
 * needed because many servers overwrite their environment to set their title.
 */
#include "serviced/leftovers.h"

#include <signal.h>
#include <unistd.h>

#include "lib/os/proc.h"
#include "lib/os/proctree.h"
#include "serviced/keeper.h"

static struct {
	pid_t keeper;
	pid_t session; /* 0 if its number now belongs to a stranger */
	int64_t start;
	char *marker;
	bool was_empty;
} old;

static bool
is_marked(const struct proc *p)
{
	if (p->start < old.start)
		return false;
	g_autofree char *marker = proc_getenv(p->pid, SERVICE_MARKER);
	return (old.session && p->session == old.session) || g_strcmp0(marker, old.marker) == 0;
}

/* The supervisor that started us is never part of the service, even if the service started it. */
static bool
find_leftovers(const GArray *all, GHashTable *found)
{
	guint before = g_hash_table_size(found);

	for (guint i = 0; i < all->len; i++) {
		struct proc *p = &g_array_index(all, struct proc, i);

		if (p->dead || p->pid == getpid() || p->pid == getppid() ||
		    g_hash_table_contains(found, &p->pid))
			continue;
		if (g_hash_table_contains(found, &p->parent) || is_marked(p))
			g_hash_table_insert(found, &p->pid, p);
	}
	return g_hash_table_size(found) > before;
}

/* One look can miss a process in mid-fork, so it takes two empty rounds in a row to be done. */
static bool
kill_round(void)
{
	g_autoptr(GArray) all = proc_list();
	g_autoptr(GHashTable) found = g_hash_table_new(g_int_hash, g_int_equal);
	/* A service of another user is killed by its root keeper, which we only wait for. */
	bool empty = all != NULL && !launched_by(keeper.dir, old.keeper, NULL);
	bool was_empty = old.was_empty;
	GHashTableIter iter;
	void *p;

	while (all && find_leftovers(all, found))
		continue;
	/* One that we may not signal is waited for, since the service must not run beside it. */
	for (g_hash_table_iter_init(&iter, found); g_hash_table_iter_next(&iter, NULL, &p);) {
		proctree_kill(p);
		empty = false;
	}
	old.was_empty = empty;
	return empty && was_empty;
}

void
leftovers_kill(pid_t pid, int64_t start)
{
	struct proc now;

	old.session = proc_read(pid, &now) && now.start != start ? 0 : pid;
	old.keeper = pid;
	old.start = start;
	old.marker = keeper_marker();
	proctree_wait_until(kill_round);
	cgroup_remove_abandoned();
}
