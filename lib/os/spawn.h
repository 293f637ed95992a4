/* Starts programs, and tells the caller why if one cannot be started. */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct spawn {
	char **argv; /* argv[0] is a path; PATH is not searched */
	char **env;
	const char *cwd; /* NULL keeps ours */
	int output;	 /* a descriptor for its standard output and error; 0 keeps ours */
	const int *nice; /* NULL keeps ours */
	int input;	 /* a descriptor for its standard input; 0 for /dev/null */
};

/*
 * Sets this process's umask to 077 and raises its limit on open files.  Programs started by
 * spawn() get the original values.  Call spawn_restore() to put them back before an exec.
 */
void spawn_init(void);
void spawn_restore(void);

/*
 * Starts a program in a session of its own, with default signal handling and
 * no other descriptor of ours.  Returns its pid once it runs, or -1 with the reason.
 */
pid_t spawn(const struct spawn *how, GError **err);

/*
 * Calls exec_child in a new process, and returns its pid once it has called exec.  The child shares
 * our memory until then, so exec_child may only make system calls and write to arg.  It reports a
 * failure by returning with errno set; the child is then reaped, and this returns -1 with that
 * errno.
 */
pid_t spawn_vfork(void (*exec_child)(void *arg), void *arg);

/* Describes a status from wait(2), as in "exited with code 3" or "was killed by SIGKILL". */
char *wait_status_text(int status);
