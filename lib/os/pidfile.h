/* The pid file.  Its lock says who holds a directory; the number in it is only for people. */
#pragma once

#include <sys/types.h>

/* Locks and fills it.  Returns its descriptor, or -1 with errno: EWOULDBLOCK if it is held. */
int pidfile_take(const char *path);

/* The process that holds it, by the kernel's word: 0 if none, -1 if it cannot be seen from here. */
pid_t pidfile_holder(const char *path);
