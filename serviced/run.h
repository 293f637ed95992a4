/* The life of the service's processes: their start, their stop, and the end of the last of them. */
#pragma once

#include <stdint.h>

/* Forgets the last run, which must have ended. */
void run_begin(int64_t number, const char *launch);

/* If it cannot start the service, the run has ended with an error. */
void run_start(void);

/* Sends the stop signal.  KILL follows after stop_timeout. */
void run_stop(void);

/* Signals the main process. */
void run_signal(int sig);

/* Kills whatever is left of the run, and ends it. */
void run_kill_and_end(void);

/* Call it at each SIGCHLD. */
void run_reap(void);

/* Does what is due, and returns when to call it again. */
int64_t run_tick(void);

/* Marks the run as ended.  No process of it may be left. */
void run_end(void);
