/*
 * Jobs and lanes that the store refuses to start.  Claims pass over them for a few seconds, so that
 * the other jobs go on, and then try them again.  For the writer's thread.
 */
#pragma once

#include "supervisord/store/job.h"

struct lane_place {
	int64_t priority, turn;
};

/* job is the one that was refused, or NULL if the lane as a whole was. */
void set_aside_add(const struct lane *lane, const struct lane_place *job, const char *error);

/*
 * Returns false if the whole lane is set aside.  Otherwise it moves *from past the jobs that are.
 */
bool set_aside_skip(const struct lane *lane, struct lane_place *from);

/* Gives claims back what has waited long enough.  Returns the steady time of the next, or 0. */
int64_t set_aside_expire(void);

void set_aside_free(void);
