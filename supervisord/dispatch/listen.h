/* What the layer above the queue can hear of it.  Set these once, before the loop runs. */
#pragma once

#include "supervisord/store/job.h"

struct queue_listener {
	/* On the loop's thread.  News from other hosts is a hint; see tick. */
	void (*news)(unsigned news);

	/* Once a second while the queue serves.  stepped: this host's clock has just jumped. */
	void (*tick)(bool stepped);

	/* On the store thread, in the transaction that makes a schedule's job final. */
	void (*final)(struct db *db, struct job *job);

	/* On the store thread, now and then: forget what ended before this time. */
	void (*expire)(struct db *db, int64_t before);
};

extern struct queue_listener queue_listener;
