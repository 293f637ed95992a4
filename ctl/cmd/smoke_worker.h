/* The workers that the smoke command starts for its checks. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* A child of ours that serves one queue, and does not outlive us. */
struct smoke_worker {
	pid_t pid; /* 0 when there is none */
	int log;   /* what it wrote to stderr */
};

/* Starts the drover-workerd beside this program, with one slot and shell jobs allowed. */
bool smoke_worker_start(struct smoke_worker *w, const char *dir, const char *queue, GError **err);

/* Starts a fake worker that accepts a noop job and never ends it.  It exits when disconnected. */
bool smoke_worker_start_wedged(
    struct smoke_worker *w, const char *dir, const char *queue, GError **err);

/* Fails if the worker has exited, with the worker's output in the error. */
bool smoke_worker_check(struct smoke_worker *w, GError **err);

/* Sends the signal, and KILL if that is not enough, and reaps it. */
void smoke_worker_stop(struct smoke_worker *w, int signal);
