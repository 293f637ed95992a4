/*
 * Reading /proc can hang on a process that is stuck in the kernel.  So another thread lists the
 * processes, the loop chooses among them, and another thread kills those.
 */
#include "supervisord/pool/orphans.h"

#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "proto/launch.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/state.h"
#include "supervisord/pool/log_writer.h"

#define ROUND_TIME_LIMIT (10 * SECOND)

struct round {
	struct process *dead; /* for the loop only */
	void (*done)(struct process *p, bool found_none);

	/* Whose markers to read. */
	int64_t started_since;
	bool children_only;

	GArray *procs;	     /* of struct proc; NULL if they could not be listed */
	GHashTable *markers; /* by pid */
};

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

static void
round_free(void *arg)
{
	struct round *r = arg;

	g_clear_pointer(&r->procs, g_array_unref);
	g_clear_pointer(&r->markers, g_hash_table_unref);
	g_free(r);
}

static void
list_processes(void *arg)
{
	struct round *r = arg;

	r->procs = proc_list();
	r->markers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; r->procs && i < r->procs->len; i++) {
		const struct proc *it = &g_array_index(r->procs, struct proc, i);

		if (it->start >= r->started_since && (!r->children_only || it->parent == getpid()))
			g_hash_table_insert(r->markers, GINT_TO_POINTER(it->pid),
			    proc_getenv(it->pid, WORKER_MARKER));
	}
}

static const char *
marker_of(const struct round *r, const struct proc *it)
{
	return g_hash_table_lookup(r->markers, GINT_TO_POINTER(it->pid));
}

/*
 * Whether a child of ours is not the dead worker's.  A living worker that is no subreaper sends us
 * orphans too, and may still want them.
 */
static bool
belongs_to_another(const struct proc *child, void *arg)
{
	const struct round *r = arg;

	if (child->start < r->dead->start || child->pid == exempt_child || is_exempt(child->pid) ||
	    g_str_equal(child->name, RETIRED_KEEPER_NAME) ||
	    g_str_equal(child->name, LAUNCHER_NAME))
		return true;

	const char *marker = marker_of(r, child);
	const struct process *p;

	if (g_strcmp0(marker, LOG_WRITER_MARKER) == 0)
		return true;
	EACH (p, processes) {
		if (!p->dead && p->pid &&
		    (p->pid == child->pid || p->pid == child->session ||
			(marker && g_strcmp0(marker, p->marker) == 0)))
			return true;
	}
	return false;
}

static GArray *
choose_marked(const struct round *r)
{
	GArray *marked = g_array_new(false, false, sizeof(struct proc));

	for (guint i = 0; i < r->procs->len; i++) {
		const struct proc *it = &g_array_index(r->procs, struct proc, i);
		const char *marker = marker_of(r, it);

		if (!it->dead && marker && g_strcmp0(marker, r->dead->marker) == 0)
			g_array_append_vals(marked, it, 1);
	}
	return marked;
}

static void
kill_chosen(void *arg)
{
	const struct round *r = arg;

	for (guint i = 0; i < r->procs->len; i++)
		proctree_kill(&g_array_index(r->procs, struct proc, i));
}

static void
on_killed(void *arg, const GError *error)
{
	const struct round *r = arg;

	r->done(r->dead, false);
}

static void
on_listed(void *arg, const GError *error)
{
	static const struct blocking_type kill_call = { kill_chosen, on_killed, round_free };
	struct round *r = arg;

	if (error || !r->procs) {
		r->done(r->dead, false);
		return;
	}

	g_autoptr(GArray) chosen =
	    r->dead->is_child ? proctree_choose(r->procs, belongs_to_another, r) : choose_marked(r);
	struct round next = { r->dead, r->done };

	if (chosen->len == 0) {
		r->done(r->dead, true);
		return;
	}
	next.procs = g_steal_pointer(&chosen);
	blocking_call(&kill_call, "/proc", ROUND_TIME_LIMIT, g_memdup2(&next, sizeof next));
}

void
orphans_kill(struct process *p, void (*done)(struct process *p, bool found_none))
{
	static const struct blocking_type list_call = { list_processes, on_listed, round_free };
	struct round r = { p, done, p->start, p->is_child };

	/*
	 * An adopted worker's orphans go to init.  Those of drover-workerd are keepers, which must
	 * be left to end their own trees.  Those of another program are known by their marker.
	 */
	if (!p->pool || (!p->is_child && !p->own_command))
		done(p, true);
	else if (p->user) /* its root keeper does the killing */
		done(p, !launched_by(supervisor.dir, p->pid, NULL));
	else
		blocking_call(&list_call, "/proc", ROUND_TIME_LIMIT, g_memdup2(&r, sizeof r));
}
