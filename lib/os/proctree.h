/*
 * Contains, signals and ends trees of processes.
 *
 * A process that calls proctree_contain() becomes the parent of every orphan below it, so nothing
 * that it starts can leave its tree, even with a double fork or a new session.
 *
 * /proc cannot be read in one instant, and a process may fork between the reading and the signal.
 * One round of KILL therefore proves nothing: a tree has ended only when a later round finds it
 * empty.  A program that may block repeats the rounds with proctree_kill_and_reap().  A program
 * with an event loop passes one round to kill_loop.h, which is a separate module so that this one
 * needs no libevent.
 */
#pragma once

#include "lib/os/proc.h"

typedef bool proc_filter_fn(const struct proc *p, void *arg);

/* Makes the caller a subreaper.  Returns false, with errno set, on failure. */
bool proctree_contain(void);

/*
 * Returns the caller's descendants as struct proc, parents first, or NULL as proc_list() does.
 * is_exempt, which may be NULL, is asked about each child of the caller.  An exempt child is left
 * out together with everything below it.
 */
GArray *proctree_list(proc_filter_fn *is_exempt, void *arg);

/* The same, from a list that proc_list() has made.  It takes them out of that list. */
GArray *proctree_choose(GArray *others, proc_filter_fn *is_exempt, void *arg);

/*
 * Signals a process group.  The caller must know that the number has not been reused, as it does
 * if the leader is alive or is its own unreaped child.  Numbers below 2 are ignored, since kill(2)
 * would take them to mean the caller's group or every process.
 */
void proctree_signal_group(pid_t group, int sig);

/* Sends TERM and CONT, once each, to that group and to the caller's other descendants. */
void proctree_terminate(pid_t group);
void proctree_terminate_with(pid_t group, int sig); /* another signal in place of TERM */

/*
 * Sends KILL.  A process that has become another user is killed through its cgroup, if it can be.
 */
bool proctree_kill(const struct proc *p);

/*
 * One round of KILL for what proctree_list() returns; true if it found nothing to kill.  The caller
 * must go on reaping between rounds, because an unreaped child counts as found.
 */
bool proctree_kill_descendants(proc_filter_fn *is_exempt, void *arg);

/* Reaps one child that has ended, without waiting, and returns what waitpid(2) does. */
pid_t proctree_reap(int *status);

/*
 * What the children that this module has reaped since the last call used, with theirs: the sum of
 * their CPU time, and the memory of the largest.
 */
struct usage proctree_take_usage(void);

/* Kills and reaps until the caller, which must be a subreaper, has no child left. */
void proctree_kill_and_reap(void);

/*
 * The same, but it returns early with a process that may not be signalled.  Otherwise it gives 0.
 */
pid_t proctree_try_kill_and_reap(void);

/* Blocks until all_gone() is true.  The pause between calls doubles, from 0.25 ms to 250 ms. */
void proctree_wait_until(bool (*all_gone)(void));
