/* Notices when the store's clock steps, and keeps delays their length.  For the writer's thread. */
#pragma once

#include "supervisord/store/db.h"

/* After the begin, and after the commit. */
void store_clock_read(struct db *db);
void store_clock_commit(void);

int64_t store_clock_steady_for(void); /* since the last step */
