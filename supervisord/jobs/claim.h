/* Filling free slots with waiting jobs.  claim.c has the design. */
#pragma once

#include "supervisord/jobs/claim_op.h"
#include "supervisord/store/job.h"

void audit_claim(struct audit_lines *lines, const struct job *job, int64_t attempt);

/* Runs the claims of one transaction as one.  What it found is put in the last of them. */
void claims_run(struct db *db, struct op **ops, size_t n);
