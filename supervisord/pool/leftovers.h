/* Finding and ending the processes of attempts whose worker is dead. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct attempt_id {
	int64_t job;
	int64_t number;
};

/* Copies the list.  Calls done from the loop, once none of their processes is left. */
void leftovers_sweep(const struct attempt_id *attempts, size_t n, void (*done)(void *), void *arg);
