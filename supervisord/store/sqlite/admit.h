/* db_admit() on SQLite.  It must decide as drover.admit() in postgres/submit.sql does. */
#pragma once

#include "supervisord/store/new_job.h"

void sqlite_admit(struct db *db, struct new_job **jobs, size_t n);
