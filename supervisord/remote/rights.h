/*
 * What a client from the network may do.  Each row of the method table says which roles may call
 * the method, and what the request is about.  A row that says nothing is closed.  The subject tells
 * how a token's --task and --queue, and a submit token's own jobs, bound the call.
 */
#pragma once

#include "proto/token.h"
#include "supervisord/base/request.h"

enum {
	FOR_READ = 1 << ROLE_READ,
	FOR_SUBMIT = 1 << ROLE_SUBMIT,
	FOR_WORK = 1 << ROLE_WORK,
	FOR_OPERATE = 1 << ROLE_OPERATE,
	FOR_SIGNED = 1 << 8, /* no token: the method checks a signature or a code itself */
	FOR_READERS = FOR_READ | FOR_OPERATE,
	FOR_ANY_ROLE = FOR_READERS | FOR_SUBMIT | FOR_WORK,
};

enum subject {
	ABOUT_EVERYTHING, /* so a token with bounds may not call it */
	ABOUT_NOTHING,
	ABOUT_JOBS,	  /* "id", "ids" or filters */
	ABOUT_JOB_OR_ALL, /* "id", or else everything */
	ABOUT_NEW_JOB,	  /* admission checks its task and queue */
	ABOUT_QUEUE,	  /* "queue" */
	ABOUT_SCHEDULE,	  /* "name", and the new job's options if there are any */
	ABOUT_COMMANDS,	  /* it runs what the client chooses */
	ABOUT_ATTEMPT,	  /* "id" and "attempt", which a worker must hold */
	ABOUT_RESULT,	  /* the same, but a result that comes too late is no error */
	ABOUT_HELLO,
};

struct remote_rights {
	unsigned roles;
	enum subject subject;
};

/* Before the arguments are looked at. */
bool rights_check_role(
    const char *method, struct remote_rights rights, const struct peer *peer, GError **err);

/* Checks the subject, perhaps in the store, and then calls the method or answers the request. */
void rights_call(struct request *req, enum subject subject, method_fn *method);
