/* Finding and ending the processes of attempts whose worker is dead. */
#pragma once

#include <event2/event.h>
#include <stddef.h>
#include <stdint.h>

struct attempt_id {
	int64_t job;
	int64_t number;
};

/* Call it once the directory is ours.  dir is absolute, and is copied. */
void leftovers_init(struct event_base *base, const char *dir);

/* Drops the sweeps that are under way, without calling their done. */
void leftovers_free(void);

/* Copies the list.  Calls done from the loop, once none of their processes is left. */
void leftovers_sweep(const struct attempt_id *attempts, size_t n, void (*done)(void *), void *arg);
