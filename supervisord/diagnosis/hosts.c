/* The method "hosts": each supervisor, its heartbeat and its workers. */
#include <string.h>

#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/worker_info.h"

static json_t *
workers_to_json(const GPtrArray *workers)
{
	json_t *list = json_array();

	for (guint i = 0; i < workers->len; i++) {
		const struct worker_info *info = workers->pdata[i];

		if (info->planned)
			continue;
		json_t *map = worker_info_to_json(info);
		json_object_del(map, "kinds");
		json_object_del(map, "draining");
		json_object_del(map, "planned");
		json_array_append_new(list, map);
	}
	return list;
}

static json_t *
host_to_json(const struct host *host, int64_t now)
{
	json_t *map = json_object();

	set_str(map, "host", host->name);
	set_str(map, "node", host->node);
	set_int(map, "pid", host->pid);
	set_str(map, "version", host->version);
	set_bool(map, "alive", host->alive);
	set_bool(map, "this_host", host->is_local);
	set_time(map, "heartbeat_at", host->heartbeat_at);
	set_int(map, "heartbeat_age_ms", host->heartbeat_at ? MAX(now - host->heartbeat_at, 0) : 0);
	json_object_set_new(map, "workers", workers_to_json(host->workers));
	return map;
}

static int
by_name(const void *a, const void *b)
{
	return strcmp(((const struct host *)a)->name, ((const struct host *)b)->name);
}

static void *
read_hosts(struct db *db, const json_t *args, GError **err)
{
	const struct roster *roster = roster_read(db);
	GArray *sorted = db_array(db, sizeof(struct host));
	json_t *hosts = json_array();

	g_array_append_vals(sorted, roster->begin, roster->end - roster->begin);
	g_array_sort(sorted, by_name);
	for (guint i = 0; i < sorted->len; i++)
		json_array_append_new(
		    hosts, host_to_json(&g_array_index(sorted, struct host, i), db->now));
	return hosts;
}

/* What can be told while the store is away. */
static json_t *
this_host_alone(void)
{
	struct host host = roster_local_host(local_host(), 0);

	return json_pack("[o]", host_to_json(&host, 0));
}

static void
answer(void *asker, void *hosts, const char *failure, const GError *error)
{
	struct request *req = asker;
	json_t *result = json_pack("{so}", "hosts", hosts ? hosts : this_host_alone());

	if (failure)
		set_str(result, "store_error", failure);
	req->answer(req, result, NULL);
}

void
method_hosts(struct request *req)
{
	static const struct timed_read_type type = { read_hosts, answer,
		(GDestroyNotify)json_decref };

	timed_read_start(&type, NULL, req);
}
