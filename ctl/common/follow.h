/* Reading a job's output, as it stands or as it comes. */
#pragma once

#include "ctl/common/ctl.h"

#define FOLLOW_FAILED 125 /* the exit status when it is not the job's own */

/* Prints one attempt's output, or the last one's if attempt is 0; with follow, to the job's end. */
bool follow_logs(struct ctl *ctl, int64_t id, int64_t attempt, bool follow, GError **err);

/* Follows the job in a submit's result to its end, and makes its exit status ours. */
bool follow_submitted(struct ctl *ctl, const json_t *submitted, GError **err);
