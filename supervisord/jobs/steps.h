/* What a job's script has got past.  A later attempt is told, and does not do it again. */
#pragma once

#include "supervisord/store/job.h"

/* The values of the column is_gate. */
enum step_kind {
	STEP_FINISHED,
	STEP_APPROVED_GATE,
};

/* The columns output and truncated, or NULL if there is no such step. */
json_t *step_read(struct db *db, const struct job *job, enum step_kind kind, const char *name);

/* text is a step's output or an approver's message, or NULL.  The first of a name is kept. */
void step_add(struct db *db, const struct job *job, enum step_kind kind, const char *name,
    const json_t *text, bool truncated);
