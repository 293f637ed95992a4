/*
 * Finds the end of a msgpack value, and holds it to the limits, without allocating.  msgpack-c
 * reserves memory from the counts that a peer declares, so it only sees what passed here.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define MESSAGE_MAX (4 << 20)
#define NESTING_MAX 32
/* A byte on the wire can cost two hundred in memory. */
#define VALUES_MAX 600000
#define CONTAINERS_MAX 200000

/* Zero it to start a value. */
struct scan {
	size_t at; /* the next header; may lie past what has arrived */
	uint32_t values, containers;
	int depth;
	uint32_t left[NESTING_MAX]; /* values that each open container still awaits */
};

/*
 * The length of the value that starts at data, or 0 if more must arrive, or -1 with an error.
 * After 0, call again with the same start and more bytes: the scan resumes.
 */
ssize_t scan_value(struct scan *scan, const uint8_t *data, size_t len, GError **err);
