/*
 * Notices when the database's files are deleted or replaced.  SQLite goes on writing to the files
 * that it has open, and what it commits there would be gone at the next start.
 */
#pragma once

#include <sqlite3.h>

/* Notes which files the writer has opened. */
void sqlite_files_remember(const char *path);

/*
 * Returns NULL if they are still in place.  Otherwise it returns what happened and what to do,
 * after it has used the writer's connection, if that is given, to save the jobs.
 */
char *sqlite_files_check(const char *path, sqlite3 *writer);

/* Call it before opening.  SQLite would delete the log of a database that is missing or empty. */
void sqlite_files_keep_orphaned_log(const char *path);
