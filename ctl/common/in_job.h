/* What the commands share that a job's script calls. */
#pragma once

#include "ctl/common/ctl.h"

/* The variable in which "step" tells its program the step's name. */
#define STEP_VARIABLE "DROVER_STEP"

/* Adds the keys "id" and "attempt" of the job that we are in.  what is for the error. */
bool identify_attempt(json_t *args, const char *what, GError **err);

/* The same for the command's options, and with the first operand as "name". */
bool identify_step(struct ctl *ctl, GError **err);

/*
 * The keys that make a submit a child of this job, if --child was given; otherwise an empty map.
 * Each job that is submitted with them needs a "request" of its own, counting up from theirs.
 */
json_t *child_keys(const struct ctl *ctl, GError **err);
