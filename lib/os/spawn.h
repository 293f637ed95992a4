/* Starting a program in a session of its own, with nothing of the supervisor's about it. */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct spawn {
	char **argv; /* the first is a path */
	char **env;
	const char *cwd;
	int output; /* for its standard output and error; 0 leaves it ours */
	const int *nice;
};

/* Makes the umask private and lifts the limit on descriptors; children get the old ones. */
void spawn_init(void);
void spawn_restore(void); /* gives this process the old ones, before it execs */

/* Returns once the program runs, or -1 with the reason why it does not. */
pid_t spawn(const struct spawn *how, GError **err);

/* "exited with code 3", "was killed by SIGKILL" */
char *wait_status_text(int status);
