/* How fast a worker's slots come free and how long a claim takes, and so how far to claim ahead. */
#pragma once

#include <stdint.h>

struct pace {
	double recent; /* short jobs that have ended, each counting less as it ages */
	int64_t at;    /* steady: when that was so */
	int in_a_row;
};

/* Both take milliseconds: from posting a claim to its return, and for which a job held its slot. */
void pace_note_claim(int64_t took);
void pace_note_job(struct pace *pace, int64_t took);

/* How many jobs to have ready for a worker with this many slots.  It is 0 if its jobs are long. */
int pace_depth(const struct pace *pace, int slots);

/* For how long such a job may wait for its slot. */
int64_t pace_hold_time(void);
