/* Raises this process's limit on open files, and remembers the old one for its children. */
#pragma once

#include <sys/resource.h>

/* Raises the soft limit to the hard one, and returns the limit that then applies. */
rlim_t fd_limit_raise(void);

/* The limit before fd_limit_raise().  Children should get it: select(2) fails past 1024. */
const struct rlimit *fd_limit_original(void);
