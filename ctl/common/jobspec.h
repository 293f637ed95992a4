/* Building a job's spec from the command line, for submit and schedule set. */
#pragma once

#include "ctl/common/ctl.h"

/*
 * Returns a checked spec with the options from job_fields, the program after "--", and this name
 * (or NULL).  The command needs job_fields among its options, and takes_program.
 */
json_t *jobspec_from_arguments(const struct ctl *ctl, const char *name, GError **err);

/* Returns the options and program unchecked, since a batch's defaults need not be a whole job. */
json_t *jobspec_options(const struct ctl *ctl);

/* Makes a program or shell job run in our working directory, unless the spec names another. */
void jobspec_add_cwd(json_t *spec);
