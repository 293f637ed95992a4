/*
 * When a worker and its keepers are dead, no subreaper is left above an attempt's processes, so
 * they must be searched for in /proc.  A process belongs to the attempt if it is in the session
 * that the keeper's record names, or has the attempt's marker (DROVER_DIR, DROVER_JOB_ID and
 * DROVER_ATTEMPT) in its environment, or descends from one that does either.
 *
 * A sweep classifies every process and kills the attempt's, in rounds, until two in a row find
 * none. It never kills a process merely because its pid or session has a number that was once the
 * keeper's.  Reading /proc can hang on a process that is stuck in the kernel, so the rounds run off
 * the loop, one at a time.
 */
#include "supervisord/pool/leftovers.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/kill_loop.h"
#include "lib/os/proctree.h"
#include "proto/files/keeper_record.h"
#include "proto/launch.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/log.h"
#include "supervisord/base/progress.h"
#include "supervisord/base/thread.h"

#define SLOW_SWEEP (5 * SECOND)
#define ROUND_TIME_LIMIT (15 * SECOND)

#define SWEEPING "looking in /proc for what a dead worker's jobs left"
#define KILLING "ending what a dead worker's jobs left"

/* It is counted by reference, since a round that hangs outlives it. */
struct sweep {
	char *directory;
	GArray *attempts;
	int64_t began;

	/* For the rounds. */
	GHashTable *signalled; /* by pid; remembered, since killing a parent hides the descent */
	bool was_empty, warned;

	/* For the loop. */
	struct kill_loop *rounds;
	int64_t round_began;
	void (*done)(void *); /* or NULL */
	void *arg;
};

enum process_kind {
	UNCLASSIFIED,
	UNRELATED, /* nothing to do with the attempts */
	LEFTOVER,  /* one of an attempt's processes */
	KEEPER,
	EXEMPT, /* a supervisor or worker that a job started, and all below it */
};

struct candidate {
	const struct proc *proc;
	bool marked, in_session, keeper;
	enum process_kind kind;
};

static struct event_base *loop;
static char *our_directory;
static GSList *sweeps;

static bool
is_swept_attempt(const struct sweep *s, int64_t job, int64_t number)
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
is_same_directory(const char *directory, const char *path)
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
	    is_swept_attempt(s, strtoll(job, NULL, 10), strtoll(attempt, NULL, 10)) &&
	    is_same_directory(s->directory, dir);
}

/*
 * A session that has emptied gives up its number, and an unrelated session may have it now.  It is
 * still the keeper's if one member has the marker, or dates from the keeper's lifetime.
 */
static void
mark_keeper_session(const struct keeper_record *r, struct candidate *all, size_t n)
{
	bool is_keepers = false;

	for (struct candidate *it = all; it < all + n; it++) {
		const struct proc *p = it->proc;

		if (p->pid == r->session && p->start != r->start)
			return;
		if (p->session == r->session)
			is_keepers |= it->marked ||
			    (p->start >= r->start &&
				p->start <= r->written_at + KEEPER_RECORD_PERIOD_MS);
	}
	for (struct candidate *it = all; is_keepers && it < all + n; it++) {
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

static enum process_kind
classify(const struct candidate *it, enum process_kind parent)
{
	if (it->keeper)
		return KEEPER;
	if (parent == EXEMPT)
		return EXEMPT;
	if (parent == UNRELATED && !it->marked && !it->in_session)
		return UNRELATED;
	return is_drover(it->proc) ? EXEMPT : LEFTOVER;
}

/*
 * A process is classified after its parent.  /proc mostly has that order, so few passes are needed.
 */
static void
classify_all(struct candidate *all, size_t n)
{
	g_autoptr(GHashTable) by_pid = g_hash_table_new(g_int_hash, g_int_equal);

	for (struct candidate *it = all; it < all + n; it++)
		g_hash_table_insert(by_pid, (void *)&it->proc->pid, it);
	for (bool progress = true; progress;) {
		progress = false;
		for (struct candidate *it = all; it < all + n; it++) {
			const struct candidate *up = g_hash_table_lookup(by_pid, &it->proc->parent);
			enum process_kind parent =
			    up != NULL && up->proc->start <= it->proc->start ? up->kind : UNRELATED;

			if (it->kind == UNCLASSIFIED && parent != UNCLASSIFIED) {
				it->kind = classify(it, parent);
				progress = true;
			}
		}
	}
}

static bool
was_signalled(const struct sweep *s, const struct proc *p)
{
	const struct proc *known = g_hash_table_lookup(s->signalled, &p->pid);

	return known != NULL && known->start == p->start;
}

/* Kills the living processes of one kind.  Returns one of them, or NULL if there was none. */
static const struct proc *
kill_kind(struct sweep *s, const struct candidate *all, size_t n, enum process_kind kind)
{
	const struct proc *found = NULL;

	for (const struct candidate *it = all; it < all + n; it++) {
		if (it->kind != kind || it->proc->dead)
			continue;
		struct proc *copy = g_memdup2(it->proc, sizeof *copy);
		g_hash_table_replace(s->signalled, &copy->pid, copy);
		proctree_kill(it->proc);
		found = it->proc;
	}
	return found;
}

static void
report_survivor(struct sweep *s, const struct proc *p)
{
	g_autofree char *name = text_escape(p->name);
	g_autofree char *error =
	    g_strdup_printf("process %d (%s) outlives KILL, and its job is running "
			    "until it is gone; if it has changed its user: sudo kill %d",
		p->pid, name, p->pid);

	progress_failed(KILLING, steady_now(), error);
	if (!s->warned)
		log_warn("%s: %s", KILLING, error);
	s->warned = true;
}

/* Returns true if it found nothing to kill. */
static bool
kill_round(struct sweep *s, const GArray *procs, const GArray *records)
{
	size_t n = procs->len;
	g_autofree struct candidate *all = g_new0(struct candidate, n);
	bool launched_remains = false; /* a root keeper is still killing a job of another user */

	for (size_t i = 0; i < n; i++) {
		const struct proc *p = all[i].proc = &g_array_index(procs, struct proc, i);

		all[i].marked = was_signalled(s, p) || (p->rss > 0 && has_marker(s, p->pid));
	}
	for (guint i = 0; i < records->len; i++) {
		const struct keeper_record *r = &g_array_index(records, struct keeper_record, i);

		if (!is_swept_attempt(s, r->job, r->attempt))
			continue;
		mark_keeper_session(r, all, n);
		launched_remains |= launched_by(s->directory, r->session, NULL);
	}
	classify_all(all, n);

	/* A keeper that still lives goes last: until then, no orphan can slip away. */
	const struct proc *left = kill_kind(s, all, n, LEFTOVER);
	if (left == NULL)
		left = kill_kind(s, all, n, KEEPER);
	if (left != NULL && steady_now() - s->began > SLOW_SWEEP)
		report_survivor(s, left);
	return left == NULL && !launched_remains;
}

/* Whether the session that the record names has no living member. */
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
remove_stale_records(const char *directory, const GArray *records, const GArray *procs)
{
	for (guint i = 0; i < records->len; i++) {
		const struct keeper_record *r = &g_array_index(records, struct keeper_record, i);

		if (is_stale(r, procs))
			keeper_record_remove(directory, r->session);
	}
}

static void
sweep_clear(void *arg)
{
	struct sweep *s = arg;

	g_free(s->directory);
	g_array_unref(s->attempts);
	g_hash_table_unref(s->signalled);
}

static void
sweep_unref(void *s)
{
	g_atomic_rc_box_release_full(s, sweep_clear);
}

static void
sweep_free(void *arg)
{
	kill_loop_free(((struct sweep *)arg)->rounds);
	sweep_unref(arg);
}

static void
run_round(void *arg)
{
	struct sweep *s = arg;
	/* Records are read first, so that a keeper that has just started is not thought gone. */
	g_autoptr(GArray) records = keeper_record_list(s->directory);
	bool needed = records != NULL && (records->len > 0 || s->attempts->len > 0);
	g_autoptr(GArray) procs = needed ? proc_list() : NULL;
	bool empty = s->attempts->len == 0 || (procs != NULL && kill_round(s, procs, records));

	/* The second empty round in a row is the last. */
	if (empty && s->was_empty && procs != NULL)
		remove_stale_records(s->directory, records, procs);
	s->was_empty = empty;
}

static void
on_round_done(void *arg, const GError *error)
{
	struct sweep *s = arg;

	if (error == NULL)
		progress_resumed(SWEEPING);
	else if (error->code != ERR_NOT_RUNNING)
		progress_failed(SWEEPING, s->round_began, error->message);
	kill_loop_end_round(s->rounds, error == NULL && s->was_empty);
}

static void
begin_round(void *arg)
{
	static const struct blocking_type round_call = { run_round, on_round_done, sweep_unref };
	struct sweep *s = arg;

	s->round_began = steady_now();
	blocking_call(&round_call, "/proc", ROUND_TIME_LIMIT, g_atomic_rc_box_acquire(s));
}

static void
on_sweep_done(void *arg)
{
	struct sweep *s = arg;

	sweeps = g_slist_remove(sweeps, s);
	if (s->warned)
		progress_resumed(KILLING);
	if (s->done != NULL)
		s->done(s->arg);
	sweep_free(s);
}

static const struct kill_loop_ops sweep_ops = {
	.begin_round = begin_round, .on_done = on_sweep_done, .confirm = true
};

void
leftovers_sweep(const struct attempt_id *attempts, size_t n, void (*done)(void *), void *arg)
{
	ASSERT_LOOP_THREAD();

	struct sweep *s = g_atomic_rc_box_new(struct sweep);

	*s = (struct sweep){
		.directory = g_strdup(our_directory),
		.attempts = g_array_new(false, false, sizeof *attempts),
		.signalled = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free),
		.rounds = kill_loop_new(loop, &sweep_ops, s),
		.began = steady_now(),
		.done = done,
		.arg = arg,
	};
	g_array_append_vals(s->attempts, attempts, n);
	sweeps = g_slist_prepend(sweeps, s);
	kill_loop_start(s->rounds);
}

void
leftovers_init(struct event_base *base, const char *dir)
{
	loop = base;
	our_directory = g_strdup(dir);
	/* A sweep for no attempt only removes the records of keepers that are gone. */
	leftovers_sweep(NULL, 0, NULL, NULL);
}

void
leftovers_free(void)
{
	g_slist_free_full(g_steal_pointer(&sweeps), sweep_free);
	g_clear_pointer(&our_directory, g_free);
}
