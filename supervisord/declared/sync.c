/*
 * The first transaction compares the file with this node's declarations, and lists the names that
 * need a look.  Then each name is synced by itself, a few in each transaction and under one lock:
 *
 *  1. This node's declaration is written or deleted.  It gets the name's highest version only if
 *     its digest is new, so a host that restarts with the same file changes nothing.
 *  2. The declaration that now holds is put into effect, whichever host's it is.  If none is left,
 *     the schedule or the limits go.  A name that no file has declared is never touched.
 *
 * Each name is synced atomically, and syncing it again does nothing.  So a pass that is cut short
 * is simply repeated, and a pass also repairs what a restore or a host of 0.1.0 has overwritten.
 */
#include "supervisord/declared/sync.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/declared/kind.h"
#include "supervisord/jobs/task_defaults.h"
#include "supervisord/store/spec.h"
#include "supervisord/store/store.h"

#define BUDGET_MS 50 /* for one transaction, after which the writer's other ops get a turn */

/* Limits come before the schedules whose jobs they govern. */
static const struct declared_kind *const kinds[] = { &declared_queues, &declared_tasks,
	&declared_schedules };

struct item {
	const struct declared_kind *kind;
	char *name;
	char *path, *digest, *definition; /* NULL if the file no longer has it */
	bool has_command;
};

struct sync {
	struct op op;
	void (*done)(const struct sync_outcome *outcome);
	GPtrArray *in_file; /* of struct item */
	GPtrArray *dropped; /* of struct item: what this node declared before, and now does not */
	GPtrArray *todo;    /* borrows from those two */
	guint committed, synced; /* positions in todo */
	GPtrArray *warnings;
	guint warnings_committed;
	bool shared_tasks_changed;
};

static void
item_free(void *arg)
{
	struct item *item = arg;

	g_free(item->name);
	g_free(item->path);
	g_free(item->digest);
	g_free(item->definition);
	g_free(item);
}

/* The keys are sorted, so that the order of a section's lines does not matter. */
static char *
digest_of(const json_t *value)
{
	g_autofree char *text = spec_encode(value);
	g_autoptr(json_t) plain = json_loads(text, JSON_ALLOW_NUL, NULL);
	char *sorted = json_dumps(plain, JSON_SORT_KEYS | JSON_COMPACT);
	char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, sorted ? sorted : text, -1);

	free(sorted);
	return digest;
}

static void
add_sections(GPtrArray *items, const struct config_file *file, const struct declared_kind *kind)
{
	g_autoptr(GPtrArray) sections = sections_of(file, kind->section);

	for (guint i = 0; i < sections->len; i++) {
		const struct section *s = sections->pdata[i];
		struct description d = kind->describe(file, s);

		if (!d.definition)
			continue;

		struct item item = { kind, g_strdup(s->name), g_utf8_make_valid(s->path, -1),
			digest_of(d.source ? d.source : d.definition), spec_encode(d.definition),
			d.has_command };

		g_ptr_array_add(items, g_memdup2(&item, sizeof item));
		json_decref(d.definition);
		json_decref(d.source);
	}
}

/*
 * A directory that is made anew, as in a container or for a restore, is a new node.  It succeeds
 * the old one.
 */
static void
inherit_declarations(struct db *db, local_host_t *local)
{
	g_autoptr(json_t) rows = db_rows(db, "declaration_predecessors",
	    ARGS(TEXT(local->node), TEXT(local->host), TEXT(db_printf(db, "%s", local->dir))));

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *node = get_str(json_array_get(rows, i), "node");

		if (node_is_alive(roster_read(db), node) || !declarations_lock(db))
			continue;
		db_exec(db, "declarations_inherit", ARGS(TEXT(node), TEXT(local->node)));
		db_exec(db, "declarations_drop_node", ARGS(TEXT(node)));
		db_exec(db, "restored_declarations_give_way", NULL);
	}
}

static bool
is_recorded(const struct item *item, const struct declaration *own, local_host_t *local)
{
	return own && strcmp(own->digest, item->digest) == 0 &&
	    strcmp(own->definition, item->definition) == 0 && strcmp(own->path, item->path) == 0 &&
	    strcmp(own->host, local->host) == 0;
}

static void
add_name(const struct cell *column, void *names)
{
	g_hash_table_add(names, g_strdup(column[0].p));
}

static void
plan_kind(struct db *db, struct sync *sync, const struct declared_kind *kind, local_host_t *local)
{
	const GArray *stored = declarations_query(
	    db, "declarations_of_node", ARGS(TEXT(kind->section->word), TEXT(local->node)));
	g_autoptr(GHashTable) unmatched = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) intact = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < stored->len; i++) {
		struct declaration *d = &g_array_index(stored, struct declaration, i);

		g_hash_table_insert(unmatched, (char *)d->name, d);
	}
	if (kind->intact && stored->len > 0)
		db_each(db, kind->intact, NULL, add_name, intact);
	for (guint i = 0; i < sync->in_file->len; i++) {
		struct item *item = sync->in_file->pdata[i];

		if (item->kind != kind)
			continue;
		if (!is_recorded(item, g_hash_table_lookup(unmatched, item->name), local) ||
		    (kind->apply && !g_hash_table_contains(intact, item->name)))
			g_ptr_array_add(sync->todo, item);
		g_hash_table_remove(unmatched, item->name);
	}
	for (guint i = 0; i < stored->len; i++) {
		const char *name = g_array_index(stored, struct declaration, i).name;

		if (!g_hash_table_contains(unmatched, name))
			continue;

		struct item *item = g_memdup2(&(struct item){ kind, g_strdup(name) }, sizeof *item);

		g_ptr_array_add(sync->dropped, item);
		g_ptr_array_add(sync->todo, item);
	}
}

static void
plan(struct db *db, struct sync *sync, local_host_t *local)
{
	g_ptr_array_set_size(sync->todo, 0);
	g_ptr_array_set_size(sync->dropped, 0);
	inherit_declarations(db, local);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		plan_kind(db, sync, kinds[i], local);
}

G_GNUC_PRINTF(3, 4)
static void
add_warning(struct sync *sync, const struct item *item, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *what = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	g_ptr_array_add(sync->warnings,
	    g_strdup_printf("%s %s %s", item->kind->section->word, item->name, what));
}

/* Step 1, for a name that the file has. */
static void
declare(struct db *db, struct sync *sync, const struct item *item, local_host_t *local)
{
	const struct declared_kind *kind = item->kind;
	const GArray *all = declarations_of(db, kind->section->word, item->name);
	const struct declaration *own = declaration_of_node(all, local->node);
	int64_t version = all->len > 0 ? g_array_index(all, struct declaration, 0).version + 1 : 1;

	if (is_recorded(item, own, local))
		return;
	if (own && strcmp(own->digest, item->digest) == 0)
		version = own->version;
	if (all->len == 0 && kind->exists && kind->exists(db, item->name))
		add_warning(sync, item, "was set by a command; %s has taken it over", item->path);
	if (all->len > 0)
		db_exec(db, "restored_declarations_delete",
		    ARGS(TEXT(kind->section->word), TEXT(item->name)));
	db_exec(db, "declaration_write",
	    ARGS(TEXT(kind->section->word), TEXT(item->name), TEXT(local->node), TEXT(local->host),
		TEXT(db_printf(db, "%s", local->dir)), TEXT(item->path), TEXT(item->digest),
		TEXT(item->definition), INT(item->has_command), INT(version)));
}

/* Step 2. */
static void
apply_holder(struct db *db, struct sync *sync, const struct item *item)
{
	const char *word = item->kind->section->word;
	const GArray *all = declarations_of(db, word, item->name);

	if (all->len == 0) {
		item->kind->remove(db, item->name);
		return;
	}

	const struct declaration *holder = &g_array_index(all, struct declaration, 0);
	g_autoptr(json_t) definition = spec_decode(holder->definition);
	g_autoptr(GError) err = NULL;

	if (item->kind->apply(db, holder, definition, &err))
		db_exec(db, "declaration_applied",
		    ARGS(TEXT(word), TEXT(item->name), TEXT(holder->node), INT(db->now)));
	else if (err)
		add_warning(sync, item, "stays as it was until host %s reloads: %s", holder->host,
		    err->message);
}

static void
sync_name(struct db *db, struct sync *sync, const struct item *item, local_host_t *local)
{
	if (item->definition)
		declare(db, sync, item, local);
	else if (!db_exec(db, "declaration_delete",
		     ARGS(TEXT(item->kind->section->word), TEXT(item->name), TEXT(local->node))))
		return;
	if (item->kind->apply)
		apply_holder(db, sync, item);
	if (item->kind == &declared_tasks) {
		sync->shared_tasks_changed = true;
		db->news |= NEWS_SCHEDULES; /* on which other hosts read the shared tasks too */
	}
}

static void
sync_run(struct db *db, struct op *op)
{
	struct sync *sync = (struct sync *)op;
	local_host_t *local = local_host_for(db);
	int64_t until = steady_now() + BUDGET_MS;

	sync->synced = sync->committed;
	g_ptr_array_set_size(sync->warnings, (int)sync->warnings_committed);
	if (sync->committed == 0)
		plan(db, sync, local);
	if (sync->todo->len == 0 || !declarations_lock(db))
		return;
	do
		sync_name(db, sync, sync->todo->pdata[sync->synced++], local);
	while (sync->synced < sync->todo->len && !db->fault && steady_now() < until);
	if (sync->shared_tasks_changed)
		shared_tasks_read(db);
}

static void
sync_done(struct op *op)
{
	struct sync *sync = (struct sync *)op;

	if (!op->error) {
		sync->committed = sync->synced;
		sync->warnings_committed = sync->warnings->len;
	}
	if (!op->error && sync->committed < sync->todo->len && supervisor.phase == PHASE_SERVING) {
		op_post(op);
		return;
	}
	g_ptr_array_set_size(sync->warnings, (int)sync->warnings_committed);
	log_debug("compared %u sections with the store, and synced %u", sync->in_file->len,
	    sync->committed);
	sync->done(&(struct sync_outcome){ op->error, sync->warnings, sync->shared_tasks_changed });
}

static void
sync_clear(struct op *op)
{
	struct sync *sync = (struct sync *)op;

	g_ptr_array_unref(sync->in_file);
	g_ptr_array_unref(sync->dropped);
	g_ptr_array_unref(sync->todo);
	g_ptr_array_unref(sync->warnings);
}

guint
sync_start(const struct config_file *file, void (*done)(const struct sync_outcome *outcome))
{
	static const struct op_type type = { THREAD_WRITER, sync_run, .done = sync_done,
		.clear = sync_clear, .activity = "storing the file's schedules, queues and tasks" };
	struct sync *sync = op_new(&type, sizeof *sync, NULL);

	sync->done = done;
	sync->in_file = g_ptr_array_new_with_free_func(item_free);
	sync->dropped = g_ptr_array_new_with_free_func(item_free);
	sync->todo = g_ptr_array_new();
	sync->warnings = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		add_sections(sync->in_file, file, kinds[i]);
	op_post(&sync->op);
	return sync->in_file->len;
}
