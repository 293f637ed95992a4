/*
 * A keeper runs one command at a time for its worker.  It is a subreaper and leads a session, so
 * every process below it is the job's.  It takes the job's output and holds it to its deadlines
 * with no help from the worker, and kills it at once if the worker dies.
 *
 * It is sent job.run as the supervisor wrote it, and job.stop {ending, now}; it answers job.done.
 */
#pragma once

#include <sys/types.h>

/* In the worker: the new keeper's pid and our end of its channel, or -1 with errno. */
pid_t keeper_spawn(int *channel);

int keeper_main(const char *dir);
