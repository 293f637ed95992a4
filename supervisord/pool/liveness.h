/* Whether a process that must send heartbeats has gone silent.  Times are by steady_now(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct liveness {
	int64_t timeout;   /* 0 if the process sends no heartbeats */
	int64_t silent_at; /* when it will count as silent; 0 if no heartbeat is expected */
};

/* How long a new process has for its first heartbeat, which allows for its start. */
int64_t liveness_first_timeout(const struct liveness *l);

void liveness_expect_first(struct liveness *l, int64_t now);
void liveness_note_heartbeat(struct liveness *l, int64_t now);

/* Call it from a timer that was due at timer_due.  It is true once for each silence. */
bool liveness_went_silent(struct liveness *l, int64_t now, int64_t timer_due);
