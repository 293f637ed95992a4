#include <errno.h>
#include <grp.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "proto/settings.h"
#include "supervisord/base/log.h"
#include "supervisord/config/config.h"
#include "supervisord/config/file.h"

#define SYSTEM_CONFIG "/etc/drover/drover.conf"

struct config current_config;

/* Parses the file and notes its path in settings.  Only a file that was named must exist. */
static json_t *
read_file(const char *dir, json_t *settings, GError **err)
{
	const char *given = get_str(settings, "config");
	g_autofree char *path = given	 ? g_strdup(given) :
	    strcmp(dir, SYSTEM_DIR) == 0 ? g_strdup(SYSTEM_CONFIG) :
					   g_build_filename(dir, "drover.conf", NULL);

	if (!given && access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
		return config_file_parse(path, (char *[]){ NULL }, err);

	g_auto(GStrv) lines = text_read_lines(path, err);

	set_str(settings, "config", path);
	return lines ? config_file_parse(path, lines, err) : NULL;
}

static void
fill_defaults(json_t *settings)
{
	static const char *const optional[] = { "on_failure", "socket_group", "metrics_listen" };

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

/* A group by name or number, or NO_GROUP. */
static gid_t
find_group(const char *name)
{
	struct group entry, *found = NULL;
	size_t room = 1 << 20; /* it holds every member's name; little of it is ever touched */
	g_autofree char *buf = g_malloc(room);
	guint64 number;

	if (getgrnam_r(name, &entry, buf, room, &found) == 0 && found)
		return found->gr_gid;
	return g_ascii_string_to_unsigned(name, 10, 0, NO_GROUP, &number, NULL) ? number : NO_GROUP;
}

struct addrinfo *
config_address(const char *text, GError **err)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
		.ai_flags = AI_PASSIVE | AI_NUMERICHOST | AI_NUMERICSERV };
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	g_autofree char *named = colon ? g_strndup(text, colon - text) : g_strdup("localhost");
	const char *host = g_strstrip(g_strdelimit(named, "[]", ' '));
	struct addrinfo *found;

	if (strcmp(host, "localhost") == 0)
		host = "127.0.0.1";
	if (g_ascii_string_to_unsigned(port, 10, 1, 65535, NULL, NULL) &&
	    getaddrinfo(*host ? host : NULL, port, &hints, &found) == 0)
		return found;
	fail(err, ERR_INVALID,
	    "metrics-listen: \"%s\" is not an address; write it as 9464, 0.0.0.0:9464 or "
	    "[::1]:9464",
	    text);
	return NULL;
}

/* Checks the values that depend on this host, and looks up the socket's group. */
static bool
check_settings(struct config *config, GError **err)
{
	const char *group = get_str(config->shown, "socket_group");

	config->socket_group = group ? find_group(group) : NO_GROUP;
	if (group && config->socket_group == NO_GROUP)
		return fail(err, ERR_INVALID,
		    "socket-group: there is no group \"%s\"; create it, or name another", group);
	if (config->metrics_listen) {
		struct addrinfo *address = config_address(config->metrics_listen, err);

		if (!address)
			return false;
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
	config->lease = get_int(map, "lease_ms", 0);
	config->drain = get_int(map, "drain_ms", 0);
	config->kill_grace = get_int(map, "kill_grace_ms", 0);
	config->default_timeout = get_int(map, "default_timeout_ms", 0);
	config->retention = get_int(map, "retention_ms", 0);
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

static bool
load(struct config *config, const char *dir, GError **err)
{
	g_autofree char *warning = NULL;
	const char *name;
	json_t *pool;

	if (!settings_check_flags(config->shown, err) ||
	    !settings_from_env(config->shown, &warning, err))
		return false;

	g_autoptr(json_t) file = read_file(dir, config->shown, err);

	if (!file)
		return false;
	if (warning)
		log_warn("%s", warning);
	json_object_update_missing(
	    config->shown, json_object_get(json_object_get(file, "supervisor"), ""));
	fill_defaults(config->shown);
	read_settings(config);
	config->tasks = json_incref(json_object_get(file, "task"));
	if (!config->no_worker) {
		add_pool(config, DEFAULT_POOL, NULL);
		json_object_foreach (json_object_get(file, "pool"), name, pool)
			add_pool(config, name, pool);
	} else if (json_object_size(json_object_get(file, "pool")) > 0) {
		log_warn("no-worker is set, so no [pool] is started; to do without the default "
			 "pool alone, set workers to 0 instead");
	}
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
config_clear(struct config *config)
{
	json_decref(config->shown);
	g_clear_pointer(&config->pools, g_ptr_array_unref);
	json_decref(config->tasks);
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
		log_warn("the change to %s takes effect at the next restart", fixed[i].key);
		json_array_append_new(differing, value_str(fixed[i].key));
		if (fixed[i].running)
			set_str(fresh->shown, fixed[i].key, fixed[i].running);
		else
			json_object_del(fresh->shown, fixed[i].key);
	}
	read_settings(fresh);
	return differing;
}
