/* db_admit() on PostgreSQL, which takes one statement for any number of jobs. */
#pragma once

#include "supervisord/store/new_job.h"

void pg_admit(struct db *db, struct new_job **jobs, size_t n);
