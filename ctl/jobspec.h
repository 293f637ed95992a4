/* Jobs on a command line: one that is described, as submit takes it, or some that are chosen. */
#pragma once

#include "ctl/ctl.h"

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

/* Adds the first operand to the options as "id", or all of them as "ids". */
bool take_id(struct ctl *ctl, GError **err);
bool take_ids(struct ctl *ctl, GError **err);

/* As take_ids(), for a command that needs either ids or FILTERS (or --all, if it has that). */
bool take_ids_or_filters(struct ctl *ctl, GError **err);
