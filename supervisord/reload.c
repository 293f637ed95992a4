#include "supervisord/reload.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/control/directory.h"
#include "supervisord/control/exporter.h"
#include "supervisord/pool/pools.h"
#include "supervisord/supervisor.h"

struct queue_config
queue_config(const struct config *config)
{
	const json_t *s = config->settings;
	struct queue_config q = {
		.dir = supervisor.dir,
		.database = get_str(s, "database"),
		.host = get_str(s, "host_name"),
		.lease = get_int(s, "lease_ms", 0),
		.heartbeat_timeout = get_int(s, "heartbeat_timeout_ms", 0),
		.kill_grace = get_int(s, "kill_grace_ms", 0),
		.default_timeout = get_int(s, "default_timeout_ms", 0),
		.retention = get_int(s, "retention_ms", 0),
		.on_failure = get_str(s, "on_failure"),
		.no_worker = get_bool(s, "no_worker"),
		.tasks = config->tasks,
	};
	const char *name;
	json_t *pool;

	/* All workers beat at the pace that the strictest pool needs. */
	json_object_foreach (config->pools, name, pool) {
		int64_t timeout = get_int(pool, "heartbeat_timeout_ms", 0);

		if (timeout > 0)
			q.heartbeat_timeout = MIN(q.heartbeat_timeout, timeout);
	}
	return q;
}

/* Makes them as they are in the running settings, and returns the names of those that were not. */
static json_t *
keep_fixed_settings(json_t *settings)
{
	static const char *const fixed[] = { "database", "host_name" };
	json_t *differing = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
		const char *running = get_str(supervisor.config.settings, fixed[i]);

		if (g_strcmp0(running, get_str(settings, fixed[i])) == 0)
			continue;
		log_warn("the change to %s takes effect at the next restart", fixed[i]);
		json_array_append_new(differing, value_str(fixed[i]));
		if (running)
			set_str(settings, fixed[i], running);
		else
			json_object_del(settings, fixed[i]);
	}
	return differing;
}

bool
apply_listen_settings(const struct config *config, GError **err)
{
	return directory_secure(supervisor.dir, config->socket_group, err) &&
	    exporter_listen(supervisor.base, get_str(config->settings, "metrics_listen"), err);
}

static json_t *
reload(const struct peer *who, GError **err)
{
	struct config fresh;

	if (supervisor.detached)
		log_to_file(supervisor.dir);
	if (!supervisor_is_serving(err) ||
	    !config_load(&fresh, supervisor.dir, supervisor.flags, err))
		return NULL;
	if (!apply_listen_settings(&fresh, err)) {
		apply_listen_settings(&supervisor.config, NULL);
		config_clear(&fresh);
		return NULL;
	}

	json_t *differing = keep_fixed_settings(fresh.settings);
	struct queue_config q = queue_config(&fresh);

	config_clear(&supervisor.config);
	supervisor.config = fresh;
	pools_configure(&fresh);
	queue_reconfigure(&q);
	log_info("reloaded");
	audit(AUDIT_SUPERVISOR, "reloaded", who,
	    A_FIELDS(A_STR("config", get_str(fresh.settings, "config"))));
	return json_pack("{sb so so}", "reloaded", true, "config",
	    value_str(get_str(fresh.settings, "config")), "needs_restart", differing);
}

void
supervisor_reload(struct request *req)
{
	g_autoptr(GError) err = NULL;
	json_t *result = reload(req ? req->peer : NULL, &err);

	if (!result) {
		g_prefix_error(&err, "nothing was reloaded: ");
		audit(AUDIT_SUPERVISOR, "health_error", req ? req->peer : NULL,
		    A_FIELDS(A_STR("message", err->message)));
	}
	supervisor_answer(req, result, err);
}
