/*
 * A lane is the jobs that have the same queue, host and need.  The same workers can run all of
 * them, so a claim takes jobs from the front of a lane and never has to skip one.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * These begin the need of a job that release 0.1 must leave alone.  That release takes all after
 * the colon for the name of a task, finds no worker for it, and shows it in "why".
 */
#define NEED_NEW_SUPERVISOR "new:(needs Drover 0.2) "
#define NEED_NEW_WORKER "new:(needs a worker of Drover 0.2) "

/* This follows one of those if the jobs have a group. */
#define NEED_GROUPED "grouped "

/* This comes last before the kind of job, if the jobs have --no-slot. */
#define NEED_NO_SLOT "no-slot "

/* In place of "task:" for --on-failure jobs.  Release 0.1 reads it as that, and runs them. */
#define NEED_ON_FAILURE "on-failure:"

struct lane {
	const char *queue;
	const char *host; /* "" for any */
	const char *need; /* "http", "shell", "task:NAME", or "shell:NAME" for a guarded task */
};

bool lane_equal(const struct lane *a, const struct lane *b);

/* For a hash table whose keys are lanes. */
guint lane_hash(const void *key);
gboolean lanes_are_equal(const void *a, const void *b);

struct lane lane_copy(const struct lane *lane);
void lane_clear(struct lane *lane); /* frees the strings of a copy */
