/* The store's side of claiming ahead.  dispatch/look_ahead.c has the design. */
#pragma once

#include "supervisord/store/job.h"

/* No job starts later than this after it was claimed ahead. */
#define AHEAD_HOLD_MAX (2 * SECOND)

bool job_may_be_claimed_ahead(struct job *job);

/*
 * Undoes the claims of jobs that never began, so that nothing shows of them.  One that was
 * cancelled meanwhile ends so.  Returns false, having written nothing, if someone else has a row
 * locked.
 */
bool ahead_give_back(struct db *db, const GArray *ids);
