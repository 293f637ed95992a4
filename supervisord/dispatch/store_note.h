/*
 * The file DIR/drover.last, which says what store the directory was last used with, and under what
 * host name.  It is how a start notices that the store is lost, older or another one.
 */
#pragma once

#include "supervisord/store/db.h"

/* url is NULL for SQLite.  Call it once the local host is configured. */
void store_note_open(const char *url);
void store_note_close(void);

/* Compares the store with the note.  It runs before any op that is posted after it. */
void store_note_check(void);
bool store_note_is_checked(void);

/* What the check found to be left behind, or NULL. */
const char *store_note_warning(void);

/* For the writer: a backup of that store is loaded, so its output belongs here again. */
void store_note_restored(struct db *db, const char *store_id);

/* Brings the note up to date with the store.  last is for a stop or a restart. */
void store_note_update(bool last);
