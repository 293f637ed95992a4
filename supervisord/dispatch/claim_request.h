/*
 * Asking for a claim.  Requests are merged, and dispatch.c makes one claim when the loop is idle.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct claim_requests {
	uint64_t count; /* so far; it tells whether one has come since a claim was posted */
	bool pending;
	bool rescan;
};

extern struct claim_requests claim_requests;

/* A job may have become ready, or a slot free. */
void claim_request(void);

/* The same, where the writer may not know of the job: another host or an application added it. */
void claim_request_rescan(void);
