/* What /proc says of processes, and ways to signal them that a reused pid cannot mislead. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Within one proc_scope(), a pid and a start name one process for good. */
struct proc {
	pid_t pid, parent, group, session;
	int64_t start; /* milliseconds since boot, to the kernel's tick */
	int64_t rss;   /* bytes */
	bool dead;     /* only waits to be reaped */
	char name[16];
};

bool proc_read(pid_t pid, struct proc *p);	/* errno is ENOENT or ESRCH if there is none */
char *proc_getenv(pid_t pid, const char *name); /* as it was at its exec, or NULL */
const char *proc_boot_id(void);
const char *proc_scope(void); /* one word for this boot and this pid namespace */

/* Every process, as struct proc; NULL if some could not be read, as when descriptors run out. */
GArray *proc_list(void);

/* A pidfd, readable once the process is dead; or -1, with ESRCH if the pid is now another's. */
int proc_open(pid_t pid, int64_t start);
bool proc_signal(int pidfd, int sig);
bool proc_kill(const struct proc *p, int sig); /* open, signal, close */

/* Asked about each child of the caller.  One that is spared is left alone with all below it. */
typedef bool proc_spare_fn(const struct proc *child, void *arg);

/* All below the caller, parents first; NULL as for proc_list().  spare may be NULL. */
GArray *proc_descendants(proc_spare_fn *spare, void *arg);

/*
 * One round of KILL for a subreaper that cannot block.  True if nothing was left to kill.  Until
 * then, reap as usual and call again shortly: a child that is not reaped counts as left.
 */
bool proc_sweep(proc_spare_fn *spare, void *arg);

/* Kills and reaps until the calling subreaper has no child. */
void proc_end_descendants(void);
