/* A read whose asker gets an answer soon, even from a store that is away or hangs. */
#pragma once

#include "supervisord/store/store.h"

struct inquiry_type {
	/* On a store thread.  It gives a result, or NULL and an error. */
	json_t *(*read)(struct db *db, const json_t *args, GError **err);

	/*
	 * Once, on the loop's thread, perhaps before inquire() returns.  It takes the result.  With
	 * no result, either the store gave no answer and trouble says why, or error is read's
	 * not_found.
	 */
	void (*answer)(void *asker, json_t *result, const char *trouble, const GError *error);

	bool urgent; /* it is quick, and must not wait behind reads that are stuck */
};

/* args may be NULL. */
void inquire(const struct inquiry_type *type, const json_t *args, void *asker);
