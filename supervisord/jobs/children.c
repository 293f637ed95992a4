#include "supervisord/jobs/children.h"

#include "supervisord/store/followup.h"

/* The columns are id, finished, expected and joined. */
static void
read_set(const struct cell *column, void *set)
{
	*(struct child_set *)set = (struct child_set){ column[0].n, column[1].n,
		column[2].null ? -1 : column[2].n, column[3].n };
}

struct child_set
child_set_read(struct db *db, int64_t parent, const char *name)
{
	struct child_set set = { 0 };

	db_each(db, "child_set_read", ARGS(INT(parent), TEXT(name)), read_set, &set);
	return set;
}

bool
child_set_is_finished(struct child_set set)
{
	return set.expected >= 0 && set.finished >= set.expected;
}

struct child_set
child_set_join(struct db *db, int64_t parent, const char *name, bool *busy)
{
	struct child_set set = { 0 };

	db_each(db, "child_set_lock", ARGS(INT(parent), TEXT(name)), read_set, &set);
	if (!set.id) {
		*busy = child_set_read(db, parent, name).id != 0;
		return (struct child_set){ .joined = !*busy };
	}
	if (set.joined)
		return set;
	set.expected = db_int(db, "child_set_size", ARGS(INT(set.id)), 0);
	set.joined = child_set_is_finished(set);
	db_send(db, "child_set_expect", ARGS(INT(set.id), INT(set.expected), INT(set.joined)));
	return set;
}

struct locked_set {
	struct child_set set;
	int64_t parent, change;
};

struct counting {
	bool as_unfinished;
	GHashTable *sets;		 /* struct locked_set, by id */
	GArray *ended, *reopened, *busy; /* the ids of children */
};

/* The columns are those of read_set(), and parent. */
static void
add_locked_set(const struct cell *column, void *sets)
{
	struct locked_set *s = g_new0(struct locked_set, 1);

	read_set(column, &s->set);
	s->parent = column[4].n;
	g_hash_table_insert(sets, &s->set.id, s);
}

/* The columns are job_id, set_id, whether it is counted, and whether its job is final. */
static void
sort_child(const struct cell *column, void *arg)
{
	struct counting *c = arg;
	struct locked_set *s = g_hash_table_lookup(c->sets, &column[1].n);
	bool counted = column[2].n, final = column[3].n && !c->as_unfinished;

	if (!s) {
		g_array_append_vals(c->busy, &column[0].n, 1);
	} else if (!s->set.joined && !column[3].null && (counted || final)) {
		g_array_append_vals(final ? c->ended : c->reopened, &column[0].n, 1);
		s->change += final - counted;
	}
}

static void
write_count(void *id, void *value, void *db)
{
	struct locked_set *s = value;

	if (s->change == 0)
		return;
	db_send(db, "child_set_count", ARGS(INT(s->set.id), INT(s->change)));
	s->set.finished += s->change;
	if (child_set_is_finished(s->set))
		followup_add(db, (struct followup){ s->parent, .action = FOLLOWUP_WAKE }, AT_ONCE);
}

/* Returns the children whose sets another host has locked.  The transaction owns them. */
static const GArray *
count(struct db *db, const GArray *ids, bool as_unfinished)
{
	g_autoptr(GHashTable) sets =
	    g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	struct counting c = { as_unfinished, sets, db_array(db, sizeof(int64_t)),
		db_array(db, sizeof(int64_t)), db_array(db, sizeof(int64_t)) };

	db_each(db, "child_sets_lock", ARGS(IDS(ids->data, ids->len)), add_locked_set, sets);
	db_each(db, "children_to_count", ARGS(IDS(ids->data, ids->len)), sort_child, &c);
	if (c.ended->len > 0)
		db_send(db, "children_copy_endings", ARGS(IDS(c.ended->data, c.ended->len)));
	if (c.reopened->len > 0)
		db_send(db, "children_clear_endings", ARGS(IDS(c.reopened->data, c.reopened->len)));
	g_hash_table_foreach(sets, write_count, db);
	return c.busy;
}

void
children_count(struct db *db, const GArray *ids)
{
	if (ids->len > 0)
		followups_add(db, count(db, ids, false), FOLLOWUP_COUNT);
}

void
children_expect_again(struct db *db, const GArray *ids)
{
	if (ids->len > 0 && count(db, ids, true)->len > 0)
		db_retry_later(db);
}

void
children_cancel(struct db *db, const GArray *parents)
{
	g_autoptr(GArray) children =
	    db_ids(db, "children_unfinished", ARGS(IDS(parents->data, parents->len)));

	followups_add(db, children, FOLLOWUP_CANCEL);
}

void
children_forget(struct db *db, const GArray *parents)
{
	db_send(db, "children_delete", ARGS(IDS(parents->data, parents->len)));
	db_send(db, "child_sets_delete", ARGS(IDS(parents->data, parents->len)));
}

/* A child that failed may have been retried since the join, so it is counted afresh. */
static void
undo_join(struct db *db, int64_t set)
{
	db_exec(db, "child_set_expect", ARGS(INT(set), INT_IF(false, 0), INT(false)));

	g_autoptr(GArray) failed = db_ids(db, "children_that_failed", ARGS(INT(set)));

	children_expect_again(db, failed);
	followups_add(db, failed, FOLLOWUP_COUNT);
}

void
children_forget_from(struct db *db, int64_t parent, int64_t position)
{
	const struct cell *args = ARGS(INT(parent), INT(position));

	db_send(db, "children_delete_from", args);
	db_send(db, "child_sets_delete_from", args);

	g_autoptr(GArray) joined = db_ids(db, "child_sets_joined_from", args);

	for (guint i = 0; i < joined->len; i++)
		undo_join(db, g_array_index(joined, int64_t, i));
}
