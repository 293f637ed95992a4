/*
 * Bounds the memory that requests in flight can take.  Each has a weight, which is an estimate in
 * bytes of what it and its reply will need.  Requests that wait, perhaps for days, have a total of
 * their own, so that they cannot use up what the others need.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MIB ((size_t)1 << 20)
#define SMALL_REQUEST (16 << 10)

/* One client's requests in flight. */
struct load {
	size_t weight;
	unsigned requests;
	unsigned waits; /* those of the requests that wait */
};

/* size is the request's on the wire; bulky is for a method whose reply may be large. */
size_t load_weight(size_t size, bool bulky);

void load_add(struct load *load, size_t weight, bool waits);
void load_remove(struct load *load, size_t weight, bool waits);

/* Whether all clients together are within the limit. */
bool load_total_has_room(void);

/* Whether a client may add a wait of this size.  Past the limit, each may have one small one. */
bool load_may_wait(const struct load *load, size_t size);
