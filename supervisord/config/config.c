#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/os/socket.h"
#include "lib/os/user.h"
#include "proto/files/dir.h"
#include "proto/service.h"
#include "proto/settings.h"
#include "supervisord/base/log.h"
#include "supervisord/config/config.h"
#include "supervisord/config/file.h"
#include "supervisord/config/gateway.h"
#include "supervisord/config/pool.h"
#include "supervisord/config/service.h"
#include "supervisord/config/user.h"

#define SYSTEM_CONFIG "/etc/drover/drover.conf"

struct config current_config;

char *
config_path(const char *dir, const json_t *flags)
{
	g_autoptr(json_t) settings = json_deep_copy(flags);

	setting_from_env(config_file_fields, settings, NULL, NULL);
	if (get_str(settings, "config"))
		return g_strdup(get_str(settings, "config"));
	return strcmp(dir, SYSTEM_DIR) == 0 ? g_strdup(SYSTEM_CONFIG) :
					      g_build_filename(dir, "drover.conf", NULL);
}

/* Parses the file and notes its path in settings.  Only a file that was named must exist. */
static struct config_file *
read_file(const char *dir, json_t *settings, GError **err)
{
	const char *given = get_str(settings, "config");
	g_autofree char *path = config_path(dir, settings);

	if (!given && access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
		return config_file_new();
	set_str(settings, "config", path);
	return config_file_read(path, err);
}

static void
fill_defaults(json_t *settings)
{
	static const char *const optional[] = { "on_failure", "socket_group", "metrics_listen",
		"http_listen", "rpc_listen" };

	fields_fill(host_settings, settings);
	fields_fill(pool_settings, settings);
	settings_split_queues(settings);
	if (!json_object_get(settings, "concurrency"))
		set_int(settings, "concurrency", default_concurrency());
	if (!json_object_get(settings, "host_name"))
		set_str(settings, "host_name", g_get_host_name());
	/* This is how a flag undoes a line of the file, or an earlier flag. */
	for (size_t i = 0; i < G_N_ELEMENTS(optional); i++)
		if (str_is(settings, optional[i], "none"))
			json_object_del(settings, optional[i]);
	if (str_is(settings, "database", "") || str_is(settings, "database", "sqlite"))
		json_object_del(settings, "database");
}

struct addrinfo *
config_address(const char *text, GError **err)
{
	struct addrinfo *found = socket_address(text, err);

	if (!found)
		g_prefix_error(err, "metrics-listen: ");
	return found;
}

bool
config_blame(const struct config *config, const char *key, GError **err)
{
	const struct section *s = section_find(config->parsed, &supervisor_section, "");

	if (s && json_object_get(s->values, key) == json_object_get(config->shown, key))
		g_prefix_error(err, "%s: ", get_str(s->places, key));
	return false;
}

/* Checks the values that depend on this host, and looks up the socket's group. */
static bool
check_settings(struct config *config, GError **err)
{
	const char *group = get_str(config->shown, "socket_group");

	config->socket_group = NO_GROUP;
	if (group && !group_find(group, &config->socket_group)) {
		fail(err, ERR_INVALID,
		    "socket-group: there is no group \"%s\"; create it, or name another", group);
		return config_blame(config, "socket_group", err);
	}
	if (config->metrics_listen) {
		struct addrinfo *address = config_address(config->metrics_listen, err);

		if (!address)
			return config_blame(config, "metrics_listen", err);
		freeaddrinfo(address);
	}
	return true;
}

static void
read_settings(struct config *config)
{
	const json_t *map = config->shown;

	config->file = get_str(map, "config");
	config->database = get_str(map, "database");
	config->host_name = get_str(map, "host_name");
	config->on_failure = get_str(map, "on_failure");
	config->metrics_listen = get_str(map, "metrics_listen");
	config->http_listen = get_str(map, "http_listen");
	config->rpc_listen = get_str(map, "rpc_listen");
	config->lease = get_int(map, "lease_ms", 0);
	config->drain = get_int(map, "drain_ms", 0);
	config->kill_grace = get_int(map, "kill_grace_ms", 0);
	config->default_timeout = get_int(map, "default_timeout_ms", 0);
	config->retention = get_int(map, "retention_ms", 0);
	config->debug = str_is(map, "log_level", "debug");
	config->log_size = get_int(map, "log_size", 0);
	config->log_files = (int)get_int(map, "log_files", 0);
	config->no_worker = get_bool(map, "no_worker");
	config->concurrency = get_int(map, "concurrency", 0);
	config->max_crashes = get_int(map, "max_crashes", 0);
	config->heartbeat_timeout = get_int(map, "heartbeat_timeout_ms", 0);
}

static struct pool_config *
pool_config_new(const char *name, const json_t *map)
{
	const json_t *queues = json_object_get(map, "queue");
	struct pool_config *pool = g_new(struct pool_config, 1);

	*pool = (struct pool_config){
		.name = g_strdup(name),
		.workers = (int)get_int(map, "workers", 0),
		.command = g_strdup(get_str(map, "command")),
		.user = g_strdup(get_str(map, "user")),
		.cwd = g_strdup(get_str(map, "cwd")),
		.env_file = g_strdup(get_str(map, "env_file")),
		.concurrency = (int)get_int(map, "concurrency", 1),
		.queues = g_new0(char *, json_array_size(queues) + 1),
		.allow_shell_jobs = get_bool(map, "allow_shell_jobs"),
		.has_nice = json_object_get(map, "nice"),
		.nice = (int)get_int(map, "nice", 0),
		.heartbeat_timeout = get_int(map, "heartbeat_timeout_ms", 0),
		.max_rss = get_int(map, "max_rss", 0),
		.restart.delay = get_int(map, "restart_delay_ms", 0),
		.restart.delay_max = get_int(map, "restart_delay_max_ms", 0),
		.restart.stable_after = get_int(map, "stable_after_ms", 0),
		.restart.max_crashes = get_int(map, "max_crashes", 0),
	};
	for (size_t i = 0; i < json_array_size(queues); i++)
		pool->queues[i] = g_strdup(json_string_value(json_array_get(queues, i)));
	return pool;
}

static void
pool_config_free(void *arg)
{
	struct pool_config *pool = arg;

	g_free(pool->name);
	g_free(pool->command);
	g_free(pool->user);
	g_free(pool->cwd);
	g_free(pool->env_file);
	g_strfreev(pool->queues);
	g_free(pool);
}

/* A pool with its own section inherits the default pool's settings, except workers and queue. */
static void
add_pool(struct config *config, const char *name, json_t *own)
{
	g_autoptr(json_t) pool = json_object();

	for (const struct field *f = pool_settings; f->key; f++)
		if (json_object_get(config->shown, f->key))
			json_object_set(pool, f->key, json_object_get(config->shown, f->key));
	if (own) {
		json_object_del(pool, "queue");
		set_int(pool, "workers", 1);
		json_object_update(pool, own);
		settings_split_queues(pool);
	}
	g_ptr_array_add(config->pools, pool_config_new(name, pool));
}

static void
read_pools(struct config *config)
{
	g_autoptr(GPtrArray) sections = sections_of(config->parsed, &pool_section);

	if (config->no_worker) {
		if (sections->len > 0)
			section_warn(config->parsed, sections->pdata[0], NULL,
			    "no-worker is set, so no [pool] is started; to do without the default "
			    "pool alone, set workers to 0 instead");
		return;
	}
	add_pool(config, DEFAULT_POOL, NULL);
	for (guint i = 0; i < sections->len; i++) {
		const struct section *s = sections->pdata[i];

		add_pool(config, s->name, s->values);
	}
}

static bool
add_gateway(struct config *config, const char *dir, GError **err)
{
	const struct section *rival =
	    section_find(config->parsed, &service_section, GATEWAY_SERVICE);
	const char *bad_key;

	if (rival)
		return section_fail(rival, NULL, err, "that name is Drover's own; choose another");
	if (gateway_settings_check(config->shown, &bad_key, err))
		return gateway_service_add(
		    config->services, config->shown, config->http_listen, dir, err);
	g_prefix_error(err, "%s: ", bad_key);
	return config_blame(config, bad_key, err);
}

static bool
load(struct config *config, const char *dir, GError **err)
{
	g_autofree char *warning = NULL;

	if (!settings_check_flags(config->shown, err) ||
	    !settings_from_env(config->shown, &warning, err))
		return false;
	config->parsed = read_file(dir, config->shown, err);
	if (!config->parsed)
		return false;
	if (warning)
		g_ptr_array_add(config->parsed->warnings, g_steal_pointer(&warning));

	const struct section *own = section_find(config->parsed, &supervisor_section, "");

	if (own)
		json_object_update_missing(config->shown, own->values);
	fill_defaults(config->shown);
	read_settings(config);
	read_pools(config);
	config->names_users = users_first(config->parsed) != NULL;
	config->tasks = config_file_tasks(config->parsed);
	if (!(config->services = service_sections_read(config->parsed, err)) ||
	    !(config->webhook_secrets = config_read_webhook_secrets(config->parsed, err)) ||
	    !add_gateway(config, dir, err))
		return false;
	return check_settings(config, err);
}

bool
config_load(struct config *config, const char *dir, const json_t *flags, GError **err)
{
	*config = (struct config){ .shown = json_deep_copy(flags),
		.pools = g_ptr_array_new_with_free_func(pool_config_free) };
	if (load(config, dir, err))
		return true;
	config_clear(config);
	return false;
}

void
config_log_reading(const struct config *config)
{
	for (guint i = 0; i < config->parsed->paths->len; i++)
		log_debug("read %s", (char *)config->parsed->paths->pdata[i]);
	for (guint i = 0; i < config->parsed->warnings->len; i++)
		log_warn("%s", (char *)config->parsed->warnings->pdata[i]);
}

void
config_clear(struct config *config)
{
	json_decref(config->shown);
	g_clear_pointer(&config->pools, g_ptr_array_unref);
	g_clear_pointer(&config->services, g_ptr_array_unref);
	json_decref(config->tasks);
	json_decref(config->webhook_secrets);
	g_clear_pointer(&config->parsed, config_file_free);
	*config = (struct config){ 0 };
}

json_t *
config_keep_fixed(struct config *fresh, const struct config *running)
{
	const struct {
		const char *key, *wanted, *running;
	} fixed[] = {
		{ "database", fresh->database, running->database },
		{ "host_name", fresh->host_name, running->host_name },
	};
	json_t *differing = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
		if (g_strcmp0(fixed[i].wanted, fixed[i].running) == 0)
			continue;
		json_array_append_new(differing, value_str(fixed[i].key));
		if (fixed[i].running)
			set_str(fresh->shown, fixed[i].key, fixed[i].running);
		else
			json_object_del(fresh->shown, fixed[i].key);
	}
	read_settings(fresh);
	return differing;
}

struct service_config *
config_find_service(const struct config *config, const char *name)
{
	for (guint i = 0; i < config->services->len; i++)
		if (g_str_equal(((struct service_config *)config->services->pdata[i])->name, name))
			return config->services->pdata[i];
	return NULL;
}
