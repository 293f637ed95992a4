/*
 * With no subreaper left above them, an attempt's processes are known by three things: their
 * keeper's session, the marker in their environment, and descent from one that has either.
 */
#include "supervisord/pool/leftovers.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/proc.h"
#include "proto/files/keeper_record.h"
#include "supervisord/base/log.h"

#define SLOW_SWEEP (5 * SECOND)

struct sweep {
	GArray *attempts;
	GHashTable *doomed; /* by pid: an orphan loses the parent that it was known by */
	struct event *timer;
	int64_t pause, began;
	bool was_clean, warned;
	void (*done)(void *);
	void *arg;
};

enum verdict {
	UNJUDGED,
	STRANGER,
	LEFTOVER,
	KEEPER,
	SPARED, /* a supervisor or worker that a job started, and all below it */
};

struct suspect {
	const struct proc *proc;
	bool marked, in_session, keeper;
	enum verdict verdict;
};

static struct event_base *loop;
static char *directory;
static GSList *sweeps;

static bool
is_wanted(const struct sweep *s, int64_t job, int64_t number)
{
	for (guint i = 0; i < s->attempts->len; i++) {
		const struct attempt_id *a = &g_array_index(s->attempts, struct attempt_id, i);

		if (a->job == job && a->number == number)
			return true;
	}
	return false;
}

/* The worker may have been given another spelling of the path. */
static bool
is_our_directory(const char *path)
{
	struct stat ours, theirs;

	return strcmp(path, directory) == 0 ||
	    (stat(directory, &ours) == 0 && stat(path, &theirs) == 0 &&
		ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino);
}

static bool
has_marker(const struct sweep *s, pid_t pid)
{
	g_autofree char *job = proc_getenv(pid, "DROVER_JOB_ID");

	if (job == NULL)
		return false;
	g_autofree char *attempt = proc_getenv(pid, "DROVER_ATTEMPT");
	g_autofree char *dir = proc_getenv(pid, "DROVER_DIR");
	return attempt != NULL && dir != NULL &&
	    is_wanted(s, strtoll(job, NULL, 10), strtoll(attempt, NULL, 10)) &&
	    is_our_directory(dir);
}

/*
 * A session that has emptied gives up its number, and a stranger's may have it now.  It is still
 * the keeper's if one member has the marker, or dates from the keeper's lifetime.
 */
static void
apply_record(const struct keeper_record *r, struct suspect *all, size_t n)
{
	bool genuine = false;

	for (struct suspect *it = all; it < all + n; it++) {
		const struct proc *p = it->proc;

		if (p->pid == r->session && p->start != r->start)
			return;
		if (p->session == r->session)
			genuine |= it->marked ||
			    (p->start >= r->start &&
				p->start <= r->written_at + KEEPER_RECORD_PERIOD_MS);
	}
	for (struct suspect *it = all; genuine && it < all + n; it++) {
		it->in_session |= it->proc->session == r->session;
		it->keeper |= it->proc->pid == r->session;
	}
}

static bool
is_drover(const struct proc *p)
{
	/* The kernel keeps 15 bytes of a name. */
	return p->pid == getpid() || strcmp(p->name, "drover-supervis") == 0 ||
	    strcmp(p->name, "drover-workerd") == 0;
}

static enum verdict
verdict_for(const struct suspect *it, enum verdict parent)
{
	if (it->keeper)
		return KEEPER;
	if (parent == SPARED)
		return SPARED;
	if (parent == STRANGER && !it->marked && !it->in_session)
		return STRANGER;
	return is_drover(it->proc) ? SPARED : LEFTOVER;
}

/* Parents before children.  They mostly come in that order, so it takes few passes. */
static void
judge(struct suspect *all, size_t n)
{
	g_autoptr(GHashTable) by_pid = g_hash_table_new(g_int_hash, g_int_equal);

	for (struct suspect *it = all; it < all + n; it++)
		g_hash_table_insert(by_pid, (void *)&it->proc->pid, it);
	for (bool progress = true; progress;) {
		progress = false;
		for (struct suspect *it = all; it < all + n; it++) {
			const struct suspect *up = g_hash_table_lookup(by_pid, &it->proc->parent);
			enum verdict parent = up != NULL && up->proc->start <= it->proc->start ?
			    up->verdict :
			    STRANGER;

			if (it->verdict == UNJUDGED && parent != UNJUDGED) {
				it->verdict = verdict_for(it, parent);
				progress = true;
			}
		}
	}
}

static bool
was_doomed(const struct sweep *s, const struct proc *p)
{
	const struct proc *known = g_hash_table_lookup(s->doomed, &p->pid);

	return known != NULL && known->start == p->start;
}

/* Returns one of those that it found alive, or NULL. */
static const struct proc *
kill_all(struct sweep *s, const struct suspect *all, size_t n, enum verdict verdict)
{
	const struct proc *found = NULL;

	for (const struct suspect *it = all; it < all + n; it++) {
		if (it->verdict != verdict || it->proc->dead)
			continue;
		struct proc *copy = g_memdup2(it->proc, sizeof *copy);
		g_hash_table_replace(s->doomed, &copy->pid, copy);
		proc_kill(it->proc, SIGKILL);
		found = it->proc;
	}
	return found;
}

/* True if it found nothing. */
static bool
kill_round(struct sweep *s, const GArray *procs, const GArray *records)
{
	size_t n = procs->len;
	g_autofree struct suspect *all = g_new0(struct suspect, n);

	for (size_t i = 0; i < n; i++) {
		const struct proc *p = all[i].proc = &g_array_index(procs, struct proc, i);

		all[i].marked = was_doomed(s, p) || (p->rss > 0 && has_marker(s, p->pid));
	}
	for (guint i = 0; i < records->len; i++) {
		const struct keeper_record *r = &g_array_index(records, struct keeper_record, i);

		if (is_wanted(s, r->job, r->attempt))
			apply_record(r, all, n);
	}
	judge(all, n);

	/* A keeper that still lives goes last: until then, no orphan can slip away. */
	const struct proc *left = kill_all(s, all, n, LEFTOVER);
	if (left == NULL)
		left = kill_all(s, all, n, KEEPER);
	if (left != NULL && !s->warned && steady_now() - s->began > SLOW_SWEEP) {
		log_warn("process %d (%s), left by a job whose worker died, outlives KILL; "
			 "the job runs again when it is gone",
		    left->pid, left->name);
		s->warned = true;
	}
	return left == NULL;
}

static bool
is_stale(const struct keeper_record *r, const GArray *procs)
{
	for (guint i = 0; i < procs->len; i++) {
		const struct proc *p = &g_array_index(procs, struct proc, i);

		if (p->session == r->session && !p->dead)
			return false;
	}
	return true;
}

static void
remove_stale_records(const GArray *records, const GArray *procs)
{
	for (guint i = 0; i < records->len; i++) {
		const struct keeper_record *r = &g_array_index(records, struct keeper_record, i);

		if (is_stale(r, procs))
			keeper_record_remove(directory, r->session);
	}
}

static void
sweep_free(void *arg)
{
	struct sweep *s = arg;

	event_free(s->timer);
	g_array_unref(s->attempts);
	g_hash_table_unref(s->doomed);
	g_free(s);
}

static void
on_round(evutil_socket_t fd, short what, void *arg)
{
	struct sweep *s = arg;
	/* Records first, so that a keeper that has only just started is not taken for gone. */
	g_autoptr(GArray) records = keeper_record_list(directory);
	g_autoptr(GArray) procs = proc_list();
	bool clean = records != NULL && procs != NULL && kill_round(s, procs, records);

	/* One look can miss a process that is forking or in mid-exec. */
	if (clean && s->was_clean) {
		remove_stale_records(records, procs);
		sweeps = g_slist_remove(sweeps, s);
		s->done(s->arg);
		sweep_free(s);
		return;
	}
	s->was_clean = clean;
	s->pause = clean ? 1 : MIN(2 * s->pause + 1, SECOND);
	timer_set(s->timer, s->pause);
}

void
leftovers_sweep(const struct attempt_id *attempts, size_t n, void (*done)(void *), void *arg)
{
	struct sweep *s = g_new(struct sweep, 1);

	*s = (struct sweep){
		.attempts = g_array_new(false, false, sizeof *attempts),
		.doomed = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free),
		.timer = evtimer_new(loop, on_round, s),
		.began = steady_now(),
		.done = done,
		.arg = arg,
	};
	g_array_append_vals(s->attempts, attempts, n);
	sweeps = g_slist_prepend(sweeps, s);
	event_active(s->timer, EV_TIMEOUT, 0);
}

void
leftovers_init(struct event_base *base, const char *dir)
{
	loop = base;
	directory = g_strdup(dir);

	g_autoptr(GArray) records = keeper_record_list(directory);
	g_autoptr(GArray) procs = records != NULL && records->len > 0 ? proc_list() : NULL;
	if (procs != NULL)
		remove_stale_records(records, procs);
}

void
leftovers_free(void)
{
	g_slist_free_full(g_steal_pointer(&sweeps), sweep_free);
	g_clear_pointer(&directory, g_free);
}
