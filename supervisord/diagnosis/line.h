/* Where a job stands among those that wait with it, and how fast they are getting through. */
#pragma once

#include "supervisord/diagnosis/snapshot.h"

/*
 * Whether a job that has run since then is just one of many that pass through this queue, so that
 * there is no cause to think it stuck.
 */
bool line_is_moving(const struct snapshot *s, const char *queue, int64_t running_since);

/*
 * For a job that is waiting, or blocked on its lock: its place, and about when it will start if
 * that can be told.  NULL if it is first.  The text belongs to the transaction.
 */
const char *line_describe_place(const struct snapshot *s, const struct job *job);
