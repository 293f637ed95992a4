/* Starts a keeper.  This runs in the worker; keeper.c is what the new process runs. */
#pragma once

#include <sys/types.h>

/* Returns the keeper's pid and sets our end of its socket, or returns -1 with errno set. */
pid_t keeper_spawn(int *channel);
