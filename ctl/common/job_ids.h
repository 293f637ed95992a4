/* Choosing stored jobs on a command line. */
#pragma once

#include "ctl/common/ctl.h"

bool parse_id(const struct ctl *ctl, const char *word, int64_t *id, GError **err);

/* Adds the first operand to the options as "id", or all of them as "ids". */
bool parse_job_id(struct ctl *ctl, GError **err);
bool parse_job_ids(struct ctl *ctl, GError **err);

/* As parse_job_ids(), for a command that needs either ids or FILTERS (or --all, if it has that). */
bool parse_job_ids_or_filters(struct ctl *ctl, GError **err);
