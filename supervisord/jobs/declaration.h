/*
 * A declaration is the store's record that one host's file has a [schedule], a [queue] or a shared
 * [task].  Several hosts may declare one name; the declaration that was changed last holds.  This
 * file reads them, and declared/sync.c writes them.  For the store threads.
 */
#pragma once

#include "supervisord/jobs/roster.h"

/* Its strings belong to the transaction. */
struct declaration {
	const char *name, *node, *host, *path, *digest, *definition;
	bool has_command;
	int64_t version, applied_at;
	bool is_restored; /* it came with a backup, and gives way to any file that has the name */
};

/* An array of them that belongs to the transaction.  The statement gives {{declaration_rows}}. */
const GArray *declarations_query(struct db *db, const char *statement, const struct cell *args);

/* Those of one name, with the one that holds first.  kind is the word of its section. */
const GArray *declarations_of(struct db *db, const char *kind, const char *name);
const struct declaration *declaration_of_node(const GArray *declarations, const char *node);

bool node_is_alive(const struct roster *roster, const char *node);

/* Takes the lock for changing declarations.  If it cannot, the op is run again later. */
bool declarations_lock(struct db *db);

/* For a command that would replace what has this name.  It fails if a file declares it. */
bool declarations_refuse_change(struct db *db, const char *kind, const char *name, GError **err);

/* The same, but hosts that are not alive lose their declarations instead. */
bool declarations_release(struct db *db, const char *kind, const char *name, GError **err);
