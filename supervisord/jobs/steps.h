/* What a job's script has got past.  A later attempt is told, and does not do it again. */
#pragma once

#include "supervisord/store/job.h"
#include "supervisord/store/step_kind.h"

/* The columns output, truncated and attempt, or NULL if there is no such step. */
json_t *step_read(struct db *db, const struct job *job, enum step_kind kind, const char *name);
bool step_exists(struct db *db, const struct job *job, enum step_kind kind, const char *name);

/*
 * text is a step's output, an approver's message or an event's value, or NULL.  The first of a kind
 * and name is kept.
 */
void step_add(struct db *db, const struct job *job, enum step_kind kind, const char *name,
    const json_t *text, bool truncated);

/* A sleep is recorded as it begins, so that waking the job is no more than ending a delay. */
void step_add_sleep(struct db *db, const struct job *job, const char *name, int64_t until);
