#include "supervisord/reload.h"
#include "supervisord/alert/alert.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/control/directory.h"
#include "supervisord/control/exporter.h"
#include "supervisord/pool/pools.h"
#include "supervisord/service/services.h"
#include "supervisord/store/store.h"

struct queue_config
queue_config(const struct config *config)
{
	struct queue_config q = {
		.dir = supervisor.dir,
		.database = config->database,
		.host = config->host_name,
		.lease = config->lease,
		.heartbeat_timeout = config->heartbeat_timeout,
		.kill_grace = config->kill_grace,
		.default_timeout = config->default_timeout,
		.retention = config->retention,
		.on_failure = config->on_failure,
		.no_worker = config->no_worker,
		.tasks = config->tasks,
	};

	/* All workers send heartbeats as often as the strictest pool needs. */
	for (guint i = 0; i < config->pools->len; i++) {
		const struct pool_config *pool = config->pools->pdata[i];

		if (pool->heartbeat_timeout > 0)
			q.heartbeat_timeout = MIN(q.heartbeat_timeout, pool->heartbeat_timeout);
	}
	return q;
}

bool
load_settings(struct config *config, GError **err)
{
	if (!config_load(config, supervisor.dir, supervisor.flags, err))
		return false;
	if (!config->database || store_check_url(config->database, err))
		return true;
	config_blame(config, "database", err);
	config_clear(config);
	return false;
}

bool
apply_listen_settings(const struct config *config, GError **err)
{
	return directory_secure(supervisor.dir, config->socket_group, err) &&
	    exporter_listen(supervisor.base, config->metrics_listen, err);
}

/* Returns the reply; or NULL, with the old settings all still in force. */
static json_t *
reload(const struct peer *who, GError **err)
{
	struct config fresh;

	/* The log may have been rotated. */
	if (supervisor.detached)
		log_to_file(supervisor.dir);
	if (!supervisor_is_serving(err) || !load_settings(&fresh, err))
		return NULL;
	if (!services_prepare(&fresh, err) || !apply_listen_settings(&fresh, err)) {
		apply_listen_settings(&current_config, NULL);
		config_clear(&fresh);
		return NULL;
	}

	json_t *needs_restart = config_keep_fixed(&fresh, &current_config);
	struct queue_config q = queue_config(&fresh);
	struct config old = current_config;

	current_config = fresh;
	pools_configure(&current_config);
	services_configure(&current_config);
	queue_reconfigure(&q);
	alerts_reconfigure(current_config.parsed);
	config_clear(&old);
	log_info("reloaded");
	audit(AUDIT_SUPERVISOR, "reloaded", who, A_FIELDS(A_STR("config", fresh.file)));
	return json_pack("{sb so so}", "reloaded", true, "config", value_str(fresh.file),
	    "needs_restart", needs_restart);
}

void
supervisor_reload(struct request *req)
{
	ASSERT_LOOP_THREAD();

	g_autoptr(GError) err = NULL;
	json_t *result = reload(req ? req->peer : NULL, &err);

	if (!result) {
		g_prefix_error(&err, "nothing was reloaded: ");
		audit(AUDIT_SUPERVISOR, "health_error", req ? req->peer : NULL,
		    A_FIELDS(A_STR("message", err->message)));
	}
	request_answer_or_log(req, result, err);
}
