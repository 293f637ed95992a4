#include <glib.h>

#include "lib/base/clock.h"
#include "supervisord/pool/liveness.h"

#define TIME_TO_CONNECT (2 * SECOND)
#define TIMER_LATE 250 /* milliseconds */

int64_t
liveness_first_timeout(const struct liveness *l)
{
	return MAX(l->timeout, TIME_TO_CONNECT);
}

void
liveness_expect_first(struct liveness *l, int64_t now)
{
	if (l->timeout)
		l->silent_at = now + liveness_first_timeout(l);
}

/*
 * The deadline never comes nearer, since a worker learns of a shorter timeout only from our reply.
 */
void
liveness_note_heartbeat(struct liveness *l, int64_t now)
{
	if (l->timeout)
		l->silent_at = MAX(l->silent_at, now + l->timeout);
}

bool
liveness_went_silent(struct liveness *l, int64_t now, int64_t timer_due)
{
	if (!l->silent_at || now < l->silent_at)
		return false;
	/*
	 * A late timer means that we were stalled ourselves, and heartbeats may be waiting unread.
	 */
	if (now - timer_due > TIMER_LATE) {
		l->silent_at = now + MIN(l->timeout, TIME_TO_CONNECT);
		return false;
	}
	l->silent_at = 0;
	return true;
}
