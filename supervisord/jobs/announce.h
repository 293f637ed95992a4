/* Passing on the word that a job has entered a state in which something must be done for it. */
#pragma once

#include "supervisord/store/job.h"

/* A waiting job is shown to claims.  A delayed one, or one that is to stop, wakes housekeeping. */
void job_announce(
    struct db *db, const struct lane *lane, enum job_state state, int64_t priority, int64_t turn);
