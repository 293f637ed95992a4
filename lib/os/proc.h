/* Reads single processes from /proc, and signals them in ways that a reused pid cannot mislead. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Pids are reused, but within one proc_scope() a pid and a start time name only one process. */
struct proc {
	pid_t pid, parent, group, session;
	int64_t start; /* milliseconds since boot, rounded to the kernel's clock tick */
	int64_t rss;   /* bytes */
	bool dead;     /* it is a zombie, which only waits to be reaped */
	bool stopped;  /* by a signal or a debugger */
	char name[16];
};

/* What some processes have used. */
struct usage {
	int64_t cpu_ms;
	int64_t peak_memory; /* bytes */
};

/* Returns false on failure.  errno is then ENOENT or ESRCH if there is no such process. */
bool proc_read(pid_t pid, struct proc *p);

/* Returns a copy of the value that the variable had at the process's exec, or NULL. */
char *proc_getenv(pid_t pid, const char *name);

/* Whether this is its effective user. */
bool proc_has_uid(pid_t pid, uid_t uid);

/* Returns the kernel's random id for this boot. */
const char *proc_boot_id(void);

/* Returns one word that names this boot and this pid namespace. */
const char *proc_scope(void);

/*
 * Returns every process, as an array of struct proc.  Rather than an incomplete list, as when
 * descriptors have run out, it returns NULL.
 */
GArray *proc_list(void);

/*
 * Returns a pidfd, which becomes readable when the process dies, or -1.  errno is ESRCH if the
 * process is gone, even if another one has its pid now.
 */
int proc_open(pid_t pid, int64_t start);
bool proc_signal(int pidfd, int sig);

/* Signals a process that was read earlier, unless its pid has been reused since. */
bool proc_kill(const struct proc *p, int sig);
