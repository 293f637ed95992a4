/* What becomes of a keeper whose job has left processes running, with --leave-running. */
#pragma once

#include "workerd/output.h"

/* Whether any process is left below us, or still has one of the pipes.  A pipe may be -1. */
bool keeper_has_leftovers(const int pipes[STREAMS]);

/* Takes the name by which the worker and the supervisor know to spare us and all below us. */
void keeper_retire(void);

/*
 * Returns when they are all gone.  Meanwhile it reads and drops their output, since they would die
 * of SIGPIPE if nobody did.
 */
void keeper_outlast_leftovers(const int pipes[STREAMS], int sigchld_fd);
