/* hosts: each supervisor, its heartbeat and its workers. */
#include <unistd.h>

#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"

/* The values are copied, since the loop's thread may share them. */
static json_t *
pick(const json_t *from, const char *const *keys)
{
	json_t *map = json_object();

	for (; *keys; keys++) {
		const json_t *value = json_object_get(from, *keys);

		json_object_set_new(map, *keys, value ? json_deep_copy(value) : json_null());
	}
	return map;
}

static json_t *
show_host(const json_t *host, int64_t now)
{
	static const char *const host_keys[] = { "host", "node", "pid", "version", "alive",
		"this_host", NULL };
	static const char *const worker_keys[] = { "pool", "pid", "slots", "queues", "tasks",
		"allow_shell_jobs", NULL };
	json_t *map = pick(host, host_keys), *workers = json_array(), *worker;
	int64_t heard = get_int(host, "heartbeat_at", 0);
	size_t i;

	set_time(map, "heartbeat_at", heard);
	set_int(map, "heartbeat_age_ms", heard ? MAX(now - heard, 0) : 0);
	json_array_foreach (json_object_get(host, "workers"), i, worker) {
		if (!get_bool(worker, "planned"))
			json_array_append_new(workers, pick(worker, worker_keys));
	}
	json_object_set_new(map, "workers", workers);
	return map;
}

static int
by_name(const void *a, const void *b)
{
	return g_strcmp0(
	    get_str(*(json_t *const *)a, "host"), get_str(*(json_t *const *)b, "host"));
}

static json_t *
read_hosts(struct db *db, const json_t *args, GError **err)
{
	g_autoptr(json_t) roster = roster_read(db);
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();
	json_t *hosts = json_array(), *host;
	size_t i;

	json_array_foreach (roster, i, host)
		g_ptr_array_add(sorted, host);
	g_ptr_array_sort(sorted, by_name);
	for (i = 0; i < sorted->len; i++)
		json_array_append_new(hosts, show_host(sorted->pdata[i], db->now));
	return hosts;
}

static json_t *
this_host_alone(void)
{
	g_autoptr(json_t) host =
	    json_pack("{so so si ss sb sb sO?}", "host", value_str(local_host()->host), "node",
		value_str(local_host()->node), "pid", getpid(), "version", PACKAGE_VERSION, "alive",
		true, "this_host", true, "workers", local_host()->workers);

	return json_pack("[o]", show_host(host, 0));
}

static void
answer(void *asker, json_t *hosts, const char *trouble, const GError *error)
{
	struct request *req = asker;
	json_t *result = json_pack("{so}", "hosts", hosts ? hosts : this_host_alone());

	if (trouble)
		set_str(result, "store_error", trouble);
	req->answer(req, result, NULL);
}

void
queue_hosts(struct request *req)
{
	static const struct inquiry_type type = { read_hosts, answer };

	inquire(&type, NULL, req);
}
