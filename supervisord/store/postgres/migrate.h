/* Bringing a PostgreSQL store's tables and functions up to date. */
#pragma once

#include "supervisord/store/postgres/pipeline.h"

/* Runs on each new connection, outside a transaction.  Reports failure with db_fault(). */
void pg_migrate(struct pg *pg);
