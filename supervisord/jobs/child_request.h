/* The part of a submit that makes the job a child. */
#pragma once

#include "lib/base/value.h"

struct child_request {
	int64_t parent, attempt;
	char *set;
	char *step;	 /* the step of the parent that submits it, or NULL */
	int64_t request; /* the client's number for this submit, or 0 */
	int64_t digest;	 /* of the set, the step and the job's options */
};

/* Moves the keys of child_fields from the spec to *child, which is NULL if there are none. */
bool child_request_take(json_t *spec, struct child_request **child, GError **err);
void child_request_free(struct child_request *child);
