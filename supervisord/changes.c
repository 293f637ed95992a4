#include "supervisord/changes.h"

#include <string.h>

#include "supervisord/config/file.h"
#include "supervisord/config/pool.h"
#include "supervisord/config/service.h"
#include "supervisord/pool/launch.h"
#include "supervisord/service/services.h"

/* The keys of two maps that differ, as the file spells them. */
static json_t *
differing_keys(field_tables tables, const json_t *old, const json_t *new)
{
	json_t *keys = json_array();

	for (; *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			const json_t *a = json_object_get(old, f->key),
				     *b = json_object_get(new, f->key);
			g_autofree char *key = g_strdelimit(field_option(f), "-", '_');

			if (a != b && !json_equal(a, b) && !(f->flags & FIELD_NO_OPTION) &&
			    !list_has(keys, key))
				json_array_append_new(keys, value_str(key));
		}
	}
	return keys;
}

/* Takes over keys, which may be NULL. */
static void
add_change(json_t *changes, const char *list, const char *kind, const char *name, json_t *keys)
{
	json_array_append_new(json_object_get(changes, list),
	    json_pack(
		"{ss ss? so}", "kind", kind, "name", name, "keys", keys ? keys : json_array()));
}

/* Takes over keys.  What restarts is listed as that alone. */
static void
add_difference(json_t *changes, const char *kind, const char *name, json_t *keys, bool restarts)
{
	if (restarts || json_array_size(keys) > 0)
		add_change(changes, restarts ? "restarted" : "changed", kind, name, keys);
	else
		json_decref(keys);
}

static json_t *
section_differences(const struct config *fresh, const struct section_kind *kind, const char *name)
{
	const struct section *old = section_find(current_config.parsed, kind, name);
	const struct section *new = section_find(fresh->parsed, kind, name);

	return differing_keys(kind->tables, old ? old->values : NULL, new ? new->values : NULL);
}

static const struct pool_config *
find_pool(const struct config *config, const char *name)
{
	for (guint i = 0; i < config->pools->len; i++) {
		const struct pool_config *pool = config->pools->pdata[i];

		if (strcmp(pool->name, name) == 0)
			return pool;
	}
	return NULL;
}

/* Pools inherit from [supervisor], and the default one has no section. */
static void
compare_pools(json_t *changes, const struct config *fresh)
{
	for (guint i = 0; i < fresh->pools->len; i++) {
		const struct pool_config *new = fresh->pools->pdata[i];
		const struct pool_config *old = find_pool(&current_config, new->name);

		if (old)
			add_difference(changes, "pool", new->name,
			    section_differences(fresh, &pool_section, new->name),
			    old->workers > 0 && launch_settings_differ(old, new));
		else
			add_change(changes, "added", "pool", new->name, NULL);
	}
	for (guint i = 0; i < current_config.pools->len; i++) {
		const struct pool_config *old = current_config.pools->pdata[i];

		if (!find_pool(fresh, old->name))
			add_change(changes, "removed", "pool", old->name, NULL);
	}
}

static void
compare_services(json_t *changes, const struct config *fresh)
{
	struct service_changes c = services_compare(fresh);
	const struct {
		const char *list;
		const GPtrArray *names;
		bool has_keys;
	} lists[] = { { "added", c.added }, { "changed", c.changed, true },
		{ "restarted", c.restarted, true }, { "removed", c.removed } };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		for (guint k = 0; k < lists[i].names->len; k++) {
			const char *name = lists[i].names->pdata[k];

			add_change(changes, lists[i].list, "service", name,
			    lists[i].has_keys ? section_differences(fresh, &service_section, name) :
						NULL);
		}
	}
	service_changes_clear(&c);
}

static bool
is_compared_as_written(const struct section *s)
{
	return s->kind != &supervisor_section && s->kind != &pool_section &&
	    s->kind != &service_section;
}

static void
compare_sections(json_t *changes, const struct config *fresh)
{
	const struct config_file *old = current_config.parsed, *new = fresh->parsed;

	for (guint i = 0; i < new->sections->len; i++) {
		const struct section *s = new->sections->pdata[i];

		if (!is_compared_as_written(s))
			continue;
		if (section_find(old, s->kind, s->name))
			add_difference(changes, s->kind->word, s->name,
			    section_differences(fresh, s->kind, s->name), false);
		else
			add_change(changes, "added", s->kind->word, s->name, NULL);
	}
	for (guint i = 0; i < old->sections->len; i++) {
		const struct section *s = old->sections->pdata[i];

		if (is_compared_as_written(s) && !section_find(new, s->kind, s->name))
			add_change(changes, "removed", s->kind->word, s->name, NULL);
	}
}

json_t *
changes_to_json(const struct config *fresh)
{
	json_t *changes =
	    json_pack("{s[] s[] s[] s[]}", "added", "changed", "restarted", "removed");

	/* Flags and variables override [supervisor], so it is the outcome that is compared. */
	add_difference(changes, "supervisor", NULL,
	    differing_keys(supervisor_section.tables, current_config.shown, fresh->shown), false);
	compare_pools(changes, fresh);
	compare_services(changes, fresh);
	compare_sections(changes, fresh);
	return changes;
}
