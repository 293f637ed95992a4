/* A job as submit takes it on a command line, and as it is shown. */
#pragma once

#include "ctl/base/ctl.h"

/*
 * JOB: the options from job_fields and the program after "--", with this name (or NULL), as a
 * checked map for the wire.  The command needs job_fields among its options, and takes_program.
 */
json_t *jobspec_from_arguments(const struct ctl *ctl, const char *name, GError **err);

/* The same, unchecked: a batch's defaults are not yet a job. */
json_t *jobspec_options(const struct ctl *ctl);

/* A submitter's program or shell command runs where the submitter stands, unless it says where. */
void jobspec_add_cwd(json_t *spec);

/* Prints what a redacted job runs and each option that it has, with print_field(). */
void jobspec_print(const json_t *job);
