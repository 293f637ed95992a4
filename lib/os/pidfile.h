/* A locked pid file.  The lock says who is running; the number in the file is only for people. */
#pragma once

#include <sys/types.h>

/*
 * Locks the file and writes our pid to it.  Returns the descriptor, which holds the lock, or -1.
 * errno is EWOULDBLOCK if another process holds it.
 */
int pidfile_take(const char *path);

/* Asks the kernel who holds the lock.  Returns 0 for nobody, or -1 if we cannot see its pid. */
pid_t pidfile_holder(const char *path);
