/*
 * Finds the end of a msgpack value and checks it against the limits, without allocating.  msgpack-c
 * allocates according to the counts that a peer declares, so it is given only values that passed.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define MESSAGE_MAX (4 << 20)
#define NESTING_MAX 32
/* Values are limited too, because one byte on the wire can take two hundred in memory. */
#define VALUES_MAX 600000
#define CONTAINERS_MAX 200000

/* The progress of a scan.  Zero it before each value. */
struct scan {
	size_t at; /* the offset of the next header, which may not have arrived yet */
	uint32_t values, containers;
	int depth;
	uint32_t left[NESTING_MAX]; /* values still to come in each open container */
};

/*
 * Returns the length of the value that starts at data, 0 if it is incomplete, or -1 with an error.
 * After 0, call again with the same start and more bytes: the scan resumes.
 */
ssize_t scan_value(struct scan *scan, const uint8_t *data, size_t len, GError **err);
