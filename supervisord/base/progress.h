/*
 * What keeps failing.  Health is progress: whatever the supervisor tries again and again, such as
 * starting jobs or storing a result, reports each failure here under a name, and becomes "stuck"
 * when it has failed for a few seconds on end.  Nothing here knows any cause; status, why, doctor
 * and the metrics pass on the last error.  Any thread may call these.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * activity completes "... has failed for 8s", and since is the steady time of the try that has just
 * failed.  Returns true for the first failure of a series, which is the one worth logging.
 */
bool progress_failed(const char *activity, int64_t since, const char *error);

/* The activity works again.  One that is neither reported nor tried is forgotten after a while. */
void progress_resumed(const char *activity);

/* Whether any activity has failed lately.  It is cheap enough to ask for every op. */
bool progress_has_failures(void);

struct stuck {
	char *activity, *error;
	char *sentence; /* with both, and for how long */
};

/* An array of those. */
GArray *progress_stuck(void);
