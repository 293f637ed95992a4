/* Choosing stored jobs on a command line. */
#pragma once

#include "ctl/base/ctl.h"

/* Adds the first operand to the options as "id", or all of them as "ids". */
bool take_id(struct ctl *ctl, GError **err);
bool take_ids(struct ctl *ctl, GError **err);

/* As take_ids(), for a command that needs either ids or FILTERS (or --all, if it has that). */
bool take_ids_or_filters(struct ctl *ctl, GError **err);
