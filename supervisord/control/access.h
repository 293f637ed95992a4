/*
 * Who may call a method.  Root and the supervisor's user may call all, and the socket's group all
 * but those that are flagged METHOD_OWNER.
 *
 * While the file names a user, anyone can connect.  Others then have only these rights:
 *
 *  - A worker of a pool with a user, known by its pid and its uid, may call METHOD_WORKER.
 *  - METHOD_ATTEMPT is for the attempt that the keys "id" and "attempt" name.  The caller must send
 *    that attempt's secret, or be the worker that holds it, or one of that worker's processes.
 *  - Its children must be tasks of the same user, with no option that touches other jobs.
 */
#pragma once

#include "proto/field.h"
#include "supervisord/base/request.h"

enum {
	METHOD_OWNER = 1 << 0,	 /* only for the supervisor's user and root */
	METHOD_WORKER = 1 << 8,	 /* also for the workers of a pool with a user */
	METHOD_ATTEMPT = 1 << 9, /* also for a job of another user, about its own attempt */
	METHOD_CHILD = 1 << 10,	 /* with METHOD_ATTEMPT: only to make that attempt's child */
};

/* Takes the key "secret" out of the arguments. */
bool access_check(
    const char *method, unsigned flags, const struct peer *peer, json_t *args, GError **err);
