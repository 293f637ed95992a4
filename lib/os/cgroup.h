/*
 * Limits on a whole tree of processes, through cgroup v2.
 *
 * Only a cgroup that was delegated is ever written: that of a unit with Delegate=yes, or another
 * with the attribute user.delegate.  A cgroup whose children have limits may hold no process
 * itself, so it is laid out as:
 *
 *   main/       all of our processes that have no limits
 *   tree-PID/   a tree with limits, where PID is the process that looks after it
 *   kill/       where processes that we may not signal are put to be killed
 */
#pragma once

#include "lib/os/proc.h"

/* Each is 0 for no limit. */
struct tree_limits {
	int64_t memory; /* bytes */
	double cpus;
	int64_t processes; /* threads count too */
};

bool tree_limits_are_set(const struct tree_limits *limits);

/*
 * Call it once at start.  If our cgroup is delegated and holds no stranger, this moves us and our
 * descendants to main/.  It also restores the limits of the trees that are still running.
 */
void cgroup_adopt(void);

/* A process has one of these at a time. */
struct cgroup;

/* Makes an empty cgroup.  The error says how to get what is missing. */
struct cgroup *cgroup_new(const struct tree_limits *limits, GError **err);

/*
 * Moves a process in, whoever its user is; 0 is the caller.  It makes one system call, so the child
 * of a vfork may use it.  Returns false, with errno set, on failure.
 */
bool cgroup_add(const struct cgroup *group, pid_t pid);

/* What happened in a cgroup. */
struct cgroup_report {
	bool out_of_memory;    /* all its processes were killed for it */
	bool out_of_processes; /* a fork was refused */
};

/* Also raises the figures in usage to those that the kernel has for the whole tree. */
struct cgroup_report cgroup_read(const struct cgroup *group, struct usage *usage);

/* Kills what is still in it, and removes it.  NULL is ignored. */
void cgroup_free(struct cgroup *group);

/* Does that to the cgroups whose processes died without doing it. */
void cgroup_remove_abandoned(void);

/* Kills a process of ours that has become another user, and so cannot be signalled. */
bool cgroup_kill_process(const struct proc *p);
