/* Jobs as clients see them. */
#pragma once

#include "supervisord/store/db.h"

/* A job's fields, redacted, with the defaults that it would run under here. */
json_t *view_spec(const json_t *spec);

/* What "get" answers, or NULL if there is no such job. */
json_t *view_job(struct db *db, int64_t id);

/* What "list" shows of these jobs, newest first: all but their steps and attempts. */
json_t *view_jobs(struct db *db, const int64_t *ids, size_t n);
