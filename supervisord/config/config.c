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
#include "supervisord/store/store.h"

#define SYSTEM_CONFIG "/etc/drover/drover.conf"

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

gid_t
config_group(const char *name)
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

static bool
check_settings(struct config *config, GError **err)
{
	const char *url = get_str(config->settings, "database");
	const char *group = get_str(config->settings, "socket_group");
	const char *listen = get_str(config->settings, "metrics_listen");

	config->socket_group = group ? config_group(group) : NO_GROUP;
	if (group && config->socket_group == NO_GROUP)
		return fail(err, ERR_INVALID,
		    "socket-group: there is no group \"%s\"; create it, or name another", group);
	if (listen) {
		struct addrinfo *address = config_address(listen, err);

		if (!address)
			return false;
		freeaddrinfo(address);
	}
	return !url || store_check_url(url, err);
}

/* A named pool takes after the default one, except in its size and its queues. */
static void
add_pool(struct config *config, const char *name, json_t *own)
{
	json_t *pool = json_object();

	for (const struct field *f = pool_settings; f->key; f++)
		if (json_object_get(config->settings, f->key))
			json_object_set(pool, f->key, json_object_get(config->settings, f->key));
	if (own) {
		json_object_del(pool, "queue");
		set_int(pool, "workers", 1);
		json_object_update(pool, own);
		settings_split_queues(pool);
	}
	if (!json_object_get(pool, "queue"))
		json_object_set_new(pool, "queue", json_array());
	json_object_set_new(config->pools, name, pool);
}

static bool
load(struct config *config, const char *dir, GError **err)
{
	g_autofree char *warning = NULL;
	const char *name;
	json_t *pool;

	if (!settings_check_flags(config->settings, err) ||
	    !settings_from_env(config->settings, &warning, err))
		return false;

	g_autoptr(json_t) file = read_file(dir, config->settings, err);

	if (!file)
		return false;
	if (warning)
		log_warn("%s", warning);
	json_object_update_missing(
	    config->settings, json_object_get(json_object_get(file, "supervisor"), ""));
	fill_defaults(config->settings);
	config->tasks = json_incref(json_object_get(file, "task"));
	if (!get_bool(config->settings, "no_worker")) {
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
	*config = (struct config){ json_deep_copy(flags), json_object() };
	if (load(config, dir, err))
		return true;
	config_clear(config);
	return false;
}

void
config_clear(struct config *config)
{
	json_decref(config->settings);
	json_decref(config->pools);
	json_decref(config->tasks);
	*config = (struct config){ 0 };
}
