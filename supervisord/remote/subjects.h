/* The jobs and the schedule that a remote request names, checked in the store against its token. */
#pragma once

#include "supervisord/base/request.h"

struct subjects {
	json_t *jobs;	      /* an array of ids, or NULL */
	const char *schedule; /* borrowed from the request */
	bool may_be_new;      /* the schedule need not exist */
};

/* Takes an id, an array of them, or NULL. */
void subjects_add_jobs(struct subjects *s, json_t *ids);

/* Calls the method, at once if there is nothing to check; or answers with an error. */
void subjects_check(const struct subjects *s, struct request *req, method_fn *method);
