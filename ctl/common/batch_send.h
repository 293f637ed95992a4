/* submit --batch and --each: submitting a job for each line of a file. */
#pragma once

#include "ctl/common/ctl.h"

/* Checks the whole file, then submits its jobs and prints their results.  "-" is stdin. */
bool batch_submit(struct ctl *ctl, const char *path, GError **err);
