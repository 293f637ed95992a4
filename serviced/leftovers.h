/* Ends the processes of an earlier run of this instance, whose keeper died. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* pid and start are that keeper's, as in struct proc.  It returns when they are all gone. */
void leftovers_kill(pid_t pid, int64_t start);
