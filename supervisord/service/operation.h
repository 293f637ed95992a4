/* An operator's start, stop or restart of some services, which is answered when it is done. */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/service/service.h"

enum verb {
	VERB_START,
	VERB_STOP,
	VERB_RESTART,
	VERB_WAIT, /* changes nothing; it is done when those that are wanted are up to date */
};

/*
 * Changes what is wanted of the services, an array of struct service.  Follow it with
 * services_wake().
 */
void operation_begin(struct request *req, enum verb verb, const GPtrArray *targets);

/* Answers those that are done, or have failed. */
void operations_review(void);

/* Answers the rest with an error. */
void operations_close(void);
