/* The reason for a queue's pause, and its end.  Claims need neither, so limits.h has neither. */
#pragma once

#include "supervisord/store/db.h"

struct pause {
	int64_t until;	     /* 0 if it lasts until a resume */
	const char *message; /* or NULL; it belongs to the transaction */
};

struct pause pause_read(struct db *db, const char *queue);

/* Call it after each limits_write() that pauses or resumes the queue. */
void pause_write(struct db *db, const char *queue, struct pause pause);

/* Resumes the queues whose time has come.  Returns how soon to call again, or INT64_MAX. */
int64_t pauses_end_due(struct db *db);
