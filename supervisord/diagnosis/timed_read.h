/* A read whose asker gets an answer within seconds, even from a store that is away or hangs. */
#pragma once

#include "supervisord/store/store.h"

struct timed_read_type {
	/* On a store thread.  It returns a result, or NULL and an error. */
	void *(*read)(struct db *db, const json_t *args, GError **err);

	/*
	 * Called once on the loop's thread, perhaps before timed_read_start() returns.  It takes
	 * over the result.  If there is none, either failure says why the store gave no answer, or
	 * error is a not_found that read gave.
	 */
	void (*answer)(void *asker, void *result, const char *failure, const GError *error);

	GDestroyNotify free_result; /* for one that comes too late */
	bool urgent;		    /* it is quick, and must not wait behind reads that are stuck */
};

/* args is copied, and may be NULL. */
void timed_read_start(const struct timed_read_type *type, const json_t *args, void *asker);
