/* smoke: cmd-smoke.c has the checks, and smoke-worker.c the workers that they run on. */
#pragma once

#include <sys/types.h>

#include "ctl/base/ctl.h"

/* A child of ours that serves one queue, and does not outlive us. */
struct smoke_worker {
	pid_t pid; /* 0 when there is none */
	int log;   /* what it wrote to stderr */
};

/* The drover-workerd that lies beside this program, with one slot and shell jobs allowed. */
bool smoke_worker_start(struct smoke_worker *w, const char *dir, const char *queue, GError **err);

/* One that takes a noop and heartbeats, but never ends it.  It exits when it is disconnected. */
bool smoke_worker_wedge(struct smoke_worker *w, const char *dir, const char *queue, GError **err);

/* Fails, with its last words, if it has exited. */
bool smoke_worker_check(struct smoke_worker *w, GError **err);

/* Sends the signal, and KILL if that is not enough, and reaps it. */
void smoke_worker_end(struct smoke_worker *w, int signal);
