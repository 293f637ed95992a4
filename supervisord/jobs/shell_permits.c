#include "supervisord/jobs/shell_permits.h"

static void
add_queue(const struct cell *column, void *queues)
{
	g_hash_table_add(queues, g_strdup(column[0].p));
}

char **
shell_permits_wanted(local_host_t *local)
{
	g_autoptr(GTree) queues = g_tree_new((GCompareFunc)g_strcmp0);
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();

	for (guint i = 0; i < local->workers->len; i++) {
		const struct worker_info *w = local->workers->pdata[i];

		if (w->allow_shell_jobs && !*w->queues)
			g_tree_insert(queues, (char *)"", NULL);
		for (char **queue = w->queues; w->allow_shell_jobs && *queue; queue++)
			if (!g_str_has_prefix(*queue, SMOKE_QUEUE_PREFIX))
				g_tree_insert(queues, *queue, NULL);
	}
	for (GTreeNode *n = g_tree_node_first(queues); n; n = g_tree_node_next(n))
		g_strv_builder_add(list, g_tree_node_key(n));
	return g_strv_builder_end(list);
}

/* It reads first, so that a transaction with nothing to change needs no flush. */
void
shell_permits_update(struct db *db)
{
	local_host_t *local = local_host_for(db);
	g_auto(GStrv) wanted = shell_permits_wanted(local);
	g_autoptr(GHashTable) open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	db_each(db, "shell_permits_open", ARGS(TEXT(local->host)), add_queue, open);
	for (char **queue = wanted; *queue; queue++)
		if (!g_hash_table_remove(open, *queue))
			db_exec(db, "shell_permit_open", ARGS(TEXT(local->host), TEXT(*queue)));

	g_autoptr(GList) others = g_hash_table_get_keys(open);

	for (GList *l = others; l; l = l->next)
		db_exec(db, "shell_permit_close", ARGS(TEXT(local->host), TEXT(l->data)));
}

int64_t
shell_permits_last_job(struct db *db, const struct lane *lane)
{
	return db_int(db, "shell_permits_last_job",
	    ARGS(TEXT(lane->host), TEXT(lane->queue), INT(INT64_MAX)), 0);
}
