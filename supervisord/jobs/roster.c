#include "supervisord/jobs/roster.h"

#include <unistd.h>

#include "lib/base/error.h"

struct host
roster_local_host(local_host_t *local, int64_t now)
{
	return (struct host){
		.name = local->host,
		.node = local->node,
		.version = PACKAGE_VERSION,
		.pid = getpid(),
		.heartbeat_at = now,
		.alive = true,
		.is_local = true,
		.workers = local->workers,
	};
}

char *
roster_encode_workers(const GPtrArray *workers)
{
	g_autoptr(json_t) list = json_array();
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < workers->len; i++)
		json_array_append_new(list, worker_info_to_json(workers->pdata[i]));
	value_dump(text, list);
	return g_string_free(text, false);
}

static GPtrArray *
decode_workers(const char *text)
{
	g_autoptr(json_t) list = json_loads(text, 0, NULL);
	GPtrArray *workers = worker_info_array_new();

	for (size_t i = 0; i < json_array_size(list); i++)
		g_ptr_array_add(workers, worker_info_from_json(json_array_get(list, i)));
	return workers;
}

struct reading {
	struct db *db;
	GArray *hosts;
};

/* The columns are node, host, pid, version, heartbeat_at, expires_at and workers. */
static void
add_host(const struct cell *column, void *arg)
{
	struct reading *r = arg;
	bool alive = column[5].n > r->db->now && column[2].n != 0;
	struct host host = {
		.node = db_copy_text(r->db, &column[0]),
		.name = db_copy_text(r->db, &column[1]),
		.pid = column[2].n,
		.version = db_copy_text(r->db, &column[3]),
		.heartbeat_at = column[4].n,
		.alive = alive,
		.workers = db_keep(r->db, decode_workers(alive ? column[6].p : "[]"),
		    (GDestroyNotify)g_ptr_array_unref),
	};

	g_array_append_val(r->hosts, host);
}

const struct roster *
roster_read(struct db *db)
{
	struct host local = roster_local_host(local_host_for(db), db->now);
	struct roster *roster = db_keep(db, g_new(struct roster, 1), g_free);
	GArray *hosts = db_array(db, sizeof(struct host));

	g_array_append_val(hosts, local);
	if (db->shared)
		db_each(
		    db, "nodes", ARGS(TEXT(local.node)), add_host, &(struct reading){ db, hosts });
	roster->begin = &g_array_index(hosts, struct host, 0);
	roster->end = roster->begin + hosts->len;
	return roster;
}

bool
roster_check_upgraded(struct db *db, const char *feature, GError **err)
{
	g_autoptr(json_t) old = db->shared ? db_row(db, "old_host", ARGS(INT(db->now))) : NULL;

	return !old ||
	    fail(err, ERR_WRONG_STATE,
		"%s needs Drover 0.2 on every host, and host %s runs %s; upgrade or stop that one",
		feature, get_str(old, "host"), get_str(old, "version"));
}
