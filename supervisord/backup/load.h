/* Copying a backup's rows into the store's tables. */
#pragma once

#include "supervisord/backup/archive.h"
#include "supervisord/store/db.h"

/*
 * Replaces the tables' rows with those of the blocks that follow the header, up to the end.  A
 * column that the backup lacks gets its default.  A failure is left in the archive or in the db.
 */
void load_tables(struct db *db, struct archive *archive);
