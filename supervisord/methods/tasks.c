/* The method "task.list": the tasks of this host's file, and those that any worker offers. */
#include <string.h>

#include "supervisord/config/schedule.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/store.h"

#define TASKS_MAX 5000

static void
add_offered(GHashTable *workers, const struct worker_info *w)
{
	for (char **task = w->tasks; *task; task++)
		g_hash_table_insert(workers, *task,
		    GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(workers, *task)) + 1));
}

static void
run_list(struct db *db, struct op *op)
{
	g_autoptr(GHashTable) workers = g_hash_table_new(g_str_hash, g_str_equal); /* by task */
	json_t *in_file = local_host_for(db)->tasks, *list = json_array(), *spec;
	const struct roster *roster = roster_read(db);
	const char *name;

	json_object_foreach (in_file, name, spec)
		g_hash_table_insert(workers, (char *)name, NULL);
	FOR_EACH_HOST (host, roster)
		for (guint i = 0; i < host->workers->len; i++)
			add_offered(workers, host->workers->pdata[i]);

	g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(workers), (GCompareFunc)strcmp);

	for (const GList *l = names; l && json_array_size(list) < TASKS_MAX; l = l->next)
		if (!g_str_has_prefix(l->data, SCHEDULE_TASK_PREFIX))
			json_array_append_new(list,
			    json_pack("{so sb si}", "name", value_str(l->data), "in_file",
				json_object_get(in_file, l->data) != NULL, "workers",
				GPOINTER_TO_INT(g_hash_table_lookup(workers, l->data))));
	op->result = json_pack("{so}", "tasks", list);
}

void
method_task_list(struct request *req)
{
	static const struct op_type type = { THREAD_READER, run_list };

	op_post_new(&type, req);
}
