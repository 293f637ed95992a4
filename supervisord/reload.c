#include "supervisord/reload.h"

#include <signal.h>

#include "proto/launch.h"
#include "supervisord/alert/alert.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/changes.h"
#include "supervisord/config/gateway.h"
#include "supervisord/control/directory.h"
#include "supervisord/control/exporter.h"
#include "supervisord/declared/declared.h"
#include "supervisord/pool/pools.h"
#include "supervisord/service/services.h"
#include "supervisord/settings.h"
#include "supervisord/web.h"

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
apply_listen_settings(const struct config *config, GError **err)
{
	return directory_secure(supervisor.dir, config->socket_group, config->names_users, err) &&
	    exporter_listen(supervisor.base, config->metrics_listen, err);
}

/* Takes over fresh; or fails, with the old settings all still in force. */
static bool
put_in_force(struct config *fresh, GError **err)
{
	if (!web_prepare_services(fresh, err) || !apply_listen_settings(fresh, err)) {
		apply_listen_settings(&current_config, NULL);
		return false;
	}

	/* Nothing may fail from here on. */
	struct queue_config q = queue_config(fresh);
	struct config old = current_config;

	current_config = *fresh;
	*fresh = (struct config){ 0 };
	log_configure(current_config.debug, current_config.log_size, current_config.log_files);
	launcher_reload(supervisor.dir);
	pools_configure(&current_config);
	services_configure(&current_config);
	/* It then reads its certificate again. */
	services_signal(GATEWAY_SERVICE, SIGHUP);
	queue_reconfigure(&q);
	alerts_reconfigure(current_config.parsed);
	config_clear(&old);
	return true;
}

static void
add_warnings(json_t *reply, const GPtrArray *warnings)
{
	for (guint i = 0; i < warnings->len; i++)
		json_array_append_new(
		    json_object_get(reply, "warnings"), value_str(warnings->pdata[i]));
}

/* Also gives the settings that need a restart their running values in fresh. */
static json_t *
new_reply(struct config *fresh, bool dry_run)
{
	json_t *reply =
	    json_pack("{sb so so s[]}", "reloaded", !dry_run, "config", value_str(fresh->file),
		"needs_restart", config_keep_fixed(fresh, &current_config), "warnings");

	if (dry_run)
		set_bool(reply, "dry_run", true);
	json_object_update_new(reply, changes_to_json(fresh));
	add_warnings(reply, fresh->parsed->warnings);
	return reply;
}

static void
log_reloaded(const struct request *req, const json_t *reply)
{
	const json_t *later = json_object_get(reply, "needs_restart");

	config_log_reading(&current_config);
	for (size_t i = 0; i < json_array_size(later); i++)
		log_warn("the change to %s takes effect at the next restart",
		    json_string_value(json_array_get(later, i)));
	log_info("reloaded");
	audit(AUDIT_SUPERVISOR, "reloaded", req ? req->peer : NULL,
	    A_FIELDS(A_STR("config", current_config.file)));
}

static bool
is_dry_run(const struct request *req)
{
	return req && get_bool(req->args, "dry_run");
}

static void
refuse_reload(struct request *req, const GError *cause)
{
	g_autoptr(GError) err = g_error_copy(cause);

	if (!is_dry_run(req)) {
		g_prefix_error(&err, "nothing was reloaded: ");
		audit(AUDIT_SUPERVISOR, "health_error", req ? req->peer : NULL,
		    A_FIELDS(A_STR("message", err->message)));
	}
	request_answer_or_log(req, NULL, err);
}

/* A reload that is in force here, and waits for the store. */
struct pending_reply {
	struct request *req;
	json_t *reply;
};

static void
on_stored(const GPtrArray *warnings, void *arg)
{
	g_autofree struct pending_reply *pending = arg;

	add_warnings(pending->reply, warnings);
	request_answer_or_log(pending->req, pending->reply, NULL);
}

static void
on_loaded(struct config *fresh, const GError *error, void *arg)
{
	struct request *req = arg;
	g_autoptr(GError) err = NULL;

	if (error || !supervisor_is_serving(&err)) {
		refuse_reload(req, error ? error : err);
		return;
	}

	web_add_port(fresh);

	g_autoptr(json_t) reply = new_reply(fresh, is_dry_run(req));

	if (is_dry_run(req) && services_try_ports(fresh, &err)) {
		req->answer(req, g_steal_pointer(&reply), NULL);
	} else if (!is_dry_run(req) && put_in_force(fresh, &err)) {
		struct pending_reply pending = { req, json_incref(reply) };

		log_reloaded(req, reply);
		declared_update(on_stored, g_memdup2(&pending, sizeof pending));
	} else {
		refuse_reload(req, err);
	}
}

void
supervisor_reload(struct request *req)
{
	ASSERT_LOOP_THREAD();

	g_autoptr(GError) err = NULL;

	log_reopen();
	if (supervisor_is_serving(&err))
		settings_load_async(supervisor.flags, on_loaded, req);
	else
		refuse_reload(req, err);
}
