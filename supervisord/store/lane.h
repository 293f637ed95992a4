/*
 * A lane is the jobs that have the same queue, host and need.  The same workers can run all of
 * them, so a claim takes jobs from the front of a lane and never has to skip one.
 */
#pragma once

#include <stdbool.h>

struct lane {
	const char *queue;
	const char *host; /* "" for any */
	const char *need; /* "http", "shell", "task:NAME", or "shell:NAME" for a guarded task */
};

bool lane_equal(const struct lane *a, const struct lane *b);
struct lane lane_copy(const struct lane *lane);
void lane_clear(struct lane *lane); /* frees the strings of a copy */
