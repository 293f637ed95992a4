#include "supervisord/config/service.h"

#include <string.h>

#include "lib/base/text.h"

/* A section travels to its keeper as one packet. */
#define SECTION_BYTES_MAX (128 << 10)

const struct section_kind service_section = {
	.word = "service",
	.named = true,
	.tables = { service_fields },
};

struct reading {
	const struct config_file *file;
	GHashTable *by_name;   /* of struct service_config */
	GHashTable *listeners; /* the same, by address */
	GHashTable *checked;   /* those from which "after" leads to no cycle */
	GPtrArray *path;       /* the names that "after" is being followed through */
};

static const struct section *
section_of(const struct reading *r, const struct service_config *c)
{
	return section_find(r->file, &service_section, c->name);
}

static bool
check_addresses(struct reading *r, struct service_config *c, GError **err)
{
	for (guint i = 0; i < c->listen->len; i++) {
		char *address = c->listen->pdata[i];
		const struct service_config *other = g_hash_table_lookup(r->listeners, address);

		if (other)
			return section_fail(section_of(r, c), "listen", err,
			    "[service %s] listens on %s already; choose another address",
			    other->name, address);
		g_hash_table_insert(r->listeners, address, c);
	}
	return true;
}

static bool
fail_unknown(
    const struct reading *r, const struct service_config *c, const char *name, GError **err)
{
	g_autofree const char **names =
	    (const char **)g_hash_table_get_keys_as_array(r->by_name, NULL);
	const char *nearest = strlen(name) <= SERVICE_NAME_MAX ? text_nearest(name, names) : NULL;

	if (nearest && strcmp(nearest, c->name) != 0)
		return section_fail(section_of(r, c), "after", err,
		    "after: there is no [service %s]; did you mean %s?", name, nearest);
	return section_fail(section_of(r, c), "after", err,
	    "after: there is no [service %s]; add it, or remove the name", name);
}

static bool
fail_cycle(const struct reading *r, const struct service_config *c, guint from, GError **err)
{
	g_autoptr(GString) cycle = g_string_new(NULL);

	for (guint i = from; i < r->path->len; i++)
		g_string_append_printf(cycle, "%s after ", (char *)r->path->pdata[i]);
	return section_fail(section_of(r, c), "after", err,
	    "after: %s%s is a cycle; remove one of them", cycle->str, c->name);
}

static bool
check_after(struct reading *r, struct service_config *c, GError **err)
{
	guint at;

	if (g_hash_table_contains(r->checked, c))
		return true;
	if (g_ptr_array_find(r->path, c->name, &at))
		return fail_cycle(r, c, at, err);
	g_ptr_array_add(r->path, c->name);
	for (guint i = 0; i < c->after->len; i++) {
		struct service_config *other = g_hash_table_lookup(r->by_name, c->after->pdata[i]);

		if (!other)
			return fail_unknown(r, c, c->after->pdata[i], err);
		if (!check_after(r, other, err))
			return false;
	}
	g_ptr_array_set_size(r->path, (int)r->path->len - 1);
	g_hash_table_add(r->checked, c);
	return true;
}

static json_t *
path_from(const struct section *s, const char *path)
{
	g_autofree char *base = g_path_get_dirname(s->path);
	g_autofree char *absolute_base = g_canonicalize_filename(base, NULL);
	g_autofree char *absolute = g_canonicalize_filename(path, absolute_base);

	return value_str(absolute);
}

static json_t *
resolve_log(const struct section *s, const char *log)
{
	if (g_ascii_strcasecmp(log, "stdout") == 0 || strcmp(log, "/dev/stdout") == 0)
		return value_str("stdout");
	return path_from(s, g_ascii_strcasecmp(log, "none") == 0 ? "/dev/null" : log);
}

/* "unix:" is how many servers mark a path.  A URL is left to be refused as an address. */
static json_t *
resolve_listen(const struct section *s, const char *text)
{
	if (g_str_has_prefix(text, "unix:"))
		return path_from(s, text + strlen("unix:"));
	if (!strstr(text, "://") && (strchr(text, '/') || g_str_has_suffix(text, ".sock")))
		return path_from(s, text);
	return value_str(text);
}

/* A copy of the section's values, with absolute paths in the keys that need not be paths. */
static json_t *
resolve_paths(const struct section *s)
{
	json_t *values = json_deep_copy(s->values), *listen = json_object_get(values, "listen");

	if (get_str(values, "log"))
		json_object_set_new(values, "log", resolve_log(s, get_str(values, "log")));
	for (size_t i = 0; i < json_array_size(listen); i++)
		json_array_set_new(
		    listen, i, resolve_listen(s, json_string_value(json_array_get(listen, i))));
	return values;
}

static bool
check_url(const struct reading *r, const struct service_config *c, GError **err)
{
	g_autofree char *host = NULL;
	int port = -1;

	if (c->probe != PROBE_HTTP && c->probe != PROBE_TCP)
		return true;
	g_autofree char *url = service_check_url(c, 0);

	if (!strpbrk(url, " \t") &&
	    g_uri_split_network(url, G_URI_FLAGS_ENCODED, NULL, &host, &port, NULL) && *host &&
	    (port > 0 || c->probe == PROBE_HTTP))
		return true;
	return section_fail(section_of(r, c), "check", err,
	    "check: write it as http://HOST[:PORT]/PATH or tcp://HOST:PORT, with nothing after it");
}

static struct service_config *
read_section(const struct section *s, GError **err)
{
	const char *bad_key;

	if (value_weigh(s->values).bytes > SECTION_BYTES_MAX) {
		section_fail(s, NULL, err, "it is over %d KiB; move its variables to an env_file",
		    SECTION_BYTES_MAX >> 10);
		return NULL;
	}
	g_autoptr(json_t) values = resolve_paths(s);
	struct service_config *c = service_config_new(s->name, values, &bad_key, err);

	if (!c && bad_key)
		g_prefix_error(err, "%s: ", bad_key);
	if (!c)
		section_blame(s, bad_key, err);
	return c;
}

GPtrArray *
service_sections_read(const struct config_file *file, GError **err)
{
	g_autoptr(GPtrArray) sections = sections_of(file, &service_section);
	g_autoptr(GPtrArray) configs =
	    g_ptr_array_new_with_free_func((GDestroyNotify)service_config_free);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) listeners = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) checked = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	struct reading r = { file, by_name, listeners, checked, path };

	for (guint i = 0; i < sections->len; i++) {
		struct service_config *c = read_section(sections->pdata[i], err);

		if (!c)
			return NULL;
		g_ptr_array_add(configs, c);
		g_hash_table_insert(by_name, c->name, c);
	}
	for (guint i = 0; i < configs->len; i++)
		if (!check_url(&r, configs->pdata[i], err) ||
		    !check_addresses(&r, configs->pdata[i], err) ||
		    !check_after(&r, configs->pdata[i], err))
			return NULL;
	return g_steal_pointer(&configs);
}
