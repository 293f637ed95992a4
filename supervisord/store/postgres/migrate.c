/*
 * Hosts of different releases share a store during a rolling upgrade, so it has two numbers:
 *
 * - schema_state.format is the last migration that was applied.  A host applies those that it
 *   knows and the store lacks, and does not mind a store that has more.
 * - meta.version is the oldest format that may still use the store.  A host whose own format is
 *   older refuses the store and leaves it untouched.
 *
 * Functions are not migrated.  A host installs its own whenever the store's differ, unless those
 * came from a later version of Drover.
 *
 * An upgrade is one transaction, under an advisory lock.  A migration that waits for a table makes
 * everyone else queue behind it, so it waits only briefly.  It then rolls back and leaves the
 * running hosts a second to themselves, and the next connection tries again.
 */
#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/store/postgres/migrate.h"

#define MIGRATION_DEADLINE (10 * MINUTE)

struct schema_state {
	const char *our_digest;
	int64_t format;
	bool routines_are_current; /* they are ours, or from a later version */
};

static void
run_script(struct pg *pg, const char *name)
{
	if (!pg->db.fault)
		pq.clear(pg_script(pg, db_statement(&pg->db, name)->sql));
}

static void
read_state_row(const struct cell *column, void *arg)
{
	struct schema_state *state = arg;

	state->format = column[0].n;
	state->routines_are_current = strcmp(column[1].p, state->our_digest) == 0 ||
	    strverscmp(column[2].p, PACKAGE_VERSION) > 0;
}

/* Reads the store's state, and returns whether this host should upgrade it. */
static bool
needs_upgrade(struct db *db, struct schema_state *state)
{
	*state = (struct schema_state){ .our_digest = state->our_digest };
	if (!db_int(db, "schema_has_table", ARGS(TEXT("meta")), 0))
		return !db->fault;
	if (!db_version_ok(db, db_int(db, "schema_oldest_format", NULL, 0)))
		return false;
	if (db_int(db, "schema_has_table", ARGS(TEXT("schema_state")), 0))
		db_each(db, "schema_state", NULL, read_state_row, state);
	else
		state->format = 1;
	if (db->fault || state->format > SCHEMA_VERSION)
		return false;
	return state->format < SCHEMA_VERSION || !state->routines_are_current;
}

static void
upgrade(struct pg *pg, const struct schema_state *state)
{
	struct db *db = &pg->db;

	for (int64_t format = state->format + 1; format <= SCHEMA_VERSION; format++)
		run_script(pg, db_printf(db, "migration_%" PRId64, format));
	run_script(pg, "routines");
	db_exec(db, "schema_state_set",
	    ARGS(INT(SCHEMA_VERSION), TEXT(state->our_digest), TEXT(PACKAGE_VERSION)));
}

/* Ends an upgrade that has met a lock, and says why the store cannot be used yet. */
static void
back_off(struct pg *pg)
{
	struct db *db = &pg->db;
	g_autofree char *cause = db->fault_message;

	db->fault_message = g_strdup_printf("the schema cannot be upgraded yet (%s); "
					    "look for a long transaction in pg_stat_activity",
	    cause);
	pq.clear(pg_script(pg, db_statement(db, "migration_back_off")->sql));
}

void
pg_migrate(struct pg *pg)
{
	struct db *db = &pg->db;
	g_autofree char *digest =
	    g_compute_checksum_for_string(G_CHECKSUM_SHA256, db_statement(db, "routines")->sql, -1);
	struct schema_state state = { .our_digest = digest };
	int64_t usual_deadline = pg->deadline;

	if (!needs_upgrade(db, &state))
		return;
	if (state.format == 0 && pg->is_sql_ascii) {
		db_fault(db, FAULT_REFUSED,
		    "the database's encoding is SQL_ASCII, which lets in text that cannot be read "
		    "back; use one made with ENCODING 'UTF8'");
		return;
	}
	pg->deadline = MIGRATION_DEADLINE;
	run_script(pg, "migration_begin");
	/* Another host may have upgraded the store while this one waited for the lock. */
	if (needs_upgrade(db, &state))
		upgrade(pg, &state);
	if (db->fault == FAULT_BUSY)
		back_off(pg);
	run_script(pg, "commit");
	pg->deadline = usual_deadline;
}
