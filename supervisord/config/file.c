#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/job.h"
#include "proto/settings.h"
#include "supervisord/config/file.h"
#include "supervisord/config/ini.h"

static const struct field command_fields[] = {
	{ "command", FIELD_TEXT, "COMMAND", "what to run, as for /bin/sh -c", .min = 1 },
	{ 0 },
};

static const struct field own_worker_fields[] = {
	{ "cwd", FIELD_PATH, "DIR", "where the workers start" },
	{ "env_file", FIELD_PATH, "FILE", "variables for the workers" },
	{ "heartbeat_timeout_ms", FIELD_DURATION, "D|none",
	    "none watches a program by its pid alone", .min = 100, .max = HOUR, .zero = "none" },
	{ 0 },
};

static bool
check_pool(const char *name, json_t *pool, GError **err)
{
	if (strcmp(name, DEFAULT_POOL) == 0)
		return fail(err, ERR_INVALID,
		    "the default pool is set up in [supervisor]; give this one another name");
	if (get_int(pool, "heartbeat_timeout_ms", -1) == 0 && !get_str(pool, "command"))
		return fail(err, ERR_INVALID,
		    "heartbeat_timeout = none is for a pool with its own command");
	return true;
}

static bool
check_task(const char *name, json_t *task, GError **err)
{
	g_autoptr(json_t) spec = json_copy(task);
	const struct field *refused = job_find_field(task, JOB_FIELD_NOT_IN_TASK);

	if (strcmp(name, "noop") == 0)
		return fail(err, ERR_INVALID, "noop is built in; give this task another name");
	if (json_object_del(spec, "command") < 0)
		return fail(err, ERR_INVALID, "it has no command; add a line \"command = ...\"");
	if (refused)
		return fail(
		    err, ERR_INVALID, "a task cannot set %s; remove that line", refused->key);
	set_str(spec, "name", name);
	return job_check(spec, err);
}

static const struct kind {
	const char *word;
	bool named;
	const struct field *tables[4];
	bool (*check)(const char *name, json_t *section, GError **err);
} kinds[] = {
	{ "supervisor", false, { host_settings, pool_settings } },
	{ "pool", true, { command_fields, own_worker_fields, pool_settings }, check_pool },
	{ "task", true, { command_fields, job_fields }, check_task },
	{ 0 },
};

struct heading {
	const struct kind *kind;
	char *name;
	int line;
	json_t *section;
};

struct parse {
	char *base;
	json_t *file;
	GArray *headings;
};

static bool
on_section(void *arg, int line, const char *word, const char *name, GError **err)
{
	struct parse *p = arg;
	const struct kind *k = kinds;

	while (k->word && strcmp(k->word, word) != 0)
		k++;
	if (!k->word || k->named != (*name != '\0'))
		return fail(err, ERR_INVALID,
		    "[%s%s%s] is not a section; write [supervisor], [pool NAME] or [task NAME]",
		    word, *name ? " " : "", name);
	if (strlen(name) > NAME_MAX_BYTES || !g_utf8_validate(name, -1, NULL))
		return fail(
		    err, ERR_INVALID, "a name is at most %d bytes of UTF-8", NAME_MAX_BYTES);

	json_t *all = json_object_get(p->file, word);

	if (k->named && json_object_get(all, name))
		return fail(err, ERR_INVALID, "there is already a [%s %s]; rename or remove one",
		    word, name);
	if (!json_object_get(all, name))
		json_object_set_new(all, name, json_object());

	struct heading h = { k, g_strdup(name), line, json_object_get(all, name) };

	g_array_append_val(p->headings, h);
	return true;
}

/* Other programs' files allow these, and here they would silently become part of the value. */
static bool
check_no_quotes_or_comment(const struct field *f, const char *value, GError **err)
{
	size_t len = strlen(value);

	if (f == command_fields || f->type == FIELD_ENV || f->type == FIELD_JSON)
		return true;
	if (g_regex_match_simple("(^|[ \t])[#;]", value, G_REGEX_RAW, 0))
		return fail(err, ERR_INVALID, "a comment needs a line of its own");
	if (len > 1 && strchr("\"'", *value) && value[len - 1] == *value)
		return fail(err, ERR_INVALID, "write the value without quotes");
	return true;
}

static bool
on_entry(void *arg, const char *key, const char *value, GError **err)
{
	struct parse *p = arg;

	if (p->headings->len == 0)
		return fail(
		    err, ERR_INVALID, "%s is in no section; put [supervisor] above it", key);

	const struct heading *h = &g_array_index(p->headings, struct heading, p->headings->len - 1);
	g_autofree char *nearest = NULL;
	const struct field *f = field_by_option(h->kind->tables, key, &nearest);

	if (!f && nearest)
		return fail(err, ERR_INVALID, "[%s] has no setting %s; did you mean %s?",
		    h->kind->word, key, g_strdelimit(nearest, "-", '_'));
	if (!f)
		return fail(err, ERR_INVALID, "[%s] has no setting %s; see drover.conf(5)",
		    h->kind->word, key);
	if (json_object_get(h->section, f->key) && !(f->flags & FIELD_LIST) && f->type != FIELD_ENV)
		return fail(err, ERR_INVALID, "%s is set twice in this section; remove one", key);
	if (check_no_quotes_or_comment(f, value, err) &&
	    field_parse(f, value, p->base, h->section, err))
		return true;
	g_prefix_error(err, "%s: ", key);
	return false;
}

static bool
check_sections(const struct parse *p, const char *path, GError **err)
{
	for (guint i = 0; i < p->headings->len; i++) {
		const struct heading *h = &g_array_index(p->headings, struct heading, i);

		if (h->kind->check && !h->kind->check(h->name, h->section, err)) {
			g_prefix_error(
			    err, "%s:%d: [%s %s]: ", path, h->line, h->kind->word, h->name);
			return false;
		}
	}
	return true;
}

static void
heading_clear(void *h)
{
	g_free(((struct heading *)h)->name);
}

json_t *
config_file_parse(const char *path, char **lines, GError **err)
{
	static const struct ini_reader reader = { on_section, on_entry };
	g_autofree char *base = g_path_get_dirname(path);
	g_autoptr(json_t) file = json_pack("{s{}s{}s{}}", "supervisor", "pool", "task");
	g_autoptr(GArray) headings = g_array_new(false, false, sizeof(struct heading));
	struct parse p = { base, file, headings };

	g_array_set_clear_func(headings, heading_clear);
	if (!ini_read(path, lines, &reader, &p, err) || !check_sections(&p, path, err))
		return NULL;
	return g_steal_pointer(&file);
}
