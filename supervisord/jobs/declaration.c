#include "supervisord/jobs/declaration.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

struct reading {
	struct db *db;
	GArray *rows;
};

static void
add_row(const struct cell *column, void *arg)
{
	struct reading *r = arg;
	struct declaration d = {
		.name = db_copy_text(r->db, &column[0]),
		.node = db_copy_text(r->db, &column[1]),
		.host = db_copy_text(r->db, &column[2]),
		.path = db_copy_text(r->db, &column[3]),
		.digest = db_copy_text(r->db, &column[4]),
		.definition = db_copy_text(r->db, &column[5]),
		.has_command = column[6].n != 0,
		.version = column[7].n,
		.applied_at = column[8].null ? 0 : column[8].n,
		.is_restored = column[9].n != 0,
	};

	g_array_append_val(r->rows, d);
}

const GArray *
declarations_query(struct db *db, const char *statement, const struct cell *args)
{
	GArray *rows = db_array(db, sizeof(struct declaration));

	db_each(db, statement, args, add_row, &(struct reading){ db, rows });
	return rows;
}

const GArray *
declarations_of(struct db *db, const char *kind, const char *name)
{
	return declarations_query(db, "declarations_of_name", ARGS(TEXT(kind), TEXT(name)));
}

const struct declaration *
declaration_of_node(const GArray *declarations, const char *node)
{
	for (guint i = 0; i < declarations->len; i++)
		if (strcmp(g_array_index(declarations, struct declaration, i).node, node) == 0)
			return &g_array_index(declarations, struct declaration, i);
	return NULL;
}

bool
node_is_alive(const struct roster *roster, const char *node)
{
	FOR_EACH_HOST (host, roster)
		if (strcmp(host->node, node) == 0)
			return host->alive;
	return false;
}

bool
declarations_lock(struct db *db)
{
	if (db_int(db, "try_lock", ARGS(TEXT("declarations"), TEXT("")), 0))
		return true;
	db_retry_later(db);
	return false;
}

/* This host's if it has one, since that is the file at hand. */
static const struct declaration *
find_living(struct db *db, const GArray *declarations)
{
	const struct roster *roster = roster_read(db);

	FOR_EACH_HOST (host, roster)
		if (host->alive && declaration_of_node(declarations, host->node))
			return declaration_of_node(declarations, host->node);
	return NULL;
}

static bool
fail_declared(struct db *db, const char *kind, const struct declaration *d, GError **err)
{
	local_host_t *local = local_host_for(db);

	if (strcmp(d->node, local->node) == 0)
		return fail(err, ERR_WRONG_STATE,
		    "%s %s is declared in %s; change it there, and run: %s reload", kind, d->name,
		    d->path, local->ctl);
	return fail(err, ERR_WRONG_STATE,
	    "%s %s is declared in %s on host %s; change it there, and reload that host", kind,
	    d->name, d->path, d->host);
}

bool
declarations_refuse_change(struct db *db, const char *kind, const char *name, GError **err)
{
	const GArray *all = declarations_of(db, kind, name);

	if (all->len == 0)
		return true;

	const struct declaration *living = find_living(db, all);
	const struct declaration *holder = &g_array_index(all, struct declaration, 0);
	g_autofree char *word = text_shell_word(name);

	if (living)
		return fail_declared(db, kind, living, err);
	return fail(err, ERR_WRONG_STATE,
	    "%s %s is declared in %s on host %s, which is not running; if that host is gone for "
	    "good, first run: %s %s remove %s",
	    kind, name, holder->path, holder->host, local_host_for(db)->ctl, kind, word);
}

bool
declarations_release(struct db *db, const char *kind, const char *name, GError **err)
{
	if (!declarations_lock(db))
		return false;

	const GArray *all = declarations_of(db, kind, name);
	const struct declaration *living = all->len > 0 ? find_living(db, all) : NULL;

	if (living)
		return fail_declared(db, kind, living, err);
	if (all->len > 0)
		db_exec(db, "declarations_delete", ARGS(TEXT(kind), TEXT(name)));
	return true;
}
