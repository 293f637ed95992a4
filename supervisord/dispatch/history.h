/*
 * Totals of the attempts that ended in each minute of the last week, for charts.  They are counted
 * in memory and saved every few seconds, so that a job pays nothing for them.  A crash loses those
 * seconds.  All of this is for the loop's thread.
 */
#pragma once

#include "supervisord/store/job.h"

struct totals {
	int64_t attempts, succeeded, failed;
	int64_t wait, longest_wait; /* from when a job was due until the attempt began */
};

void history_add(const struct job *job, enum outcome outcome);
const struct totals *history_unsaved(void);
void history_save(void);
void history_tick(void); /* call it once a second */
