#include <stdlib.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/include.h"
#include "lib/os/shell.h"
#include "proto/settings.h"
#include "supervisord/config/alert.h"
#include "supervisord/config/file.h"
#include "supervisord/config/ini.h"
#include "supervisord/config/pool.h"
#include "supervisord/config/queue.h"
#include "supervisord/config/schedule.h"
#include "supervisord/config/service.h"
#include "supervisord/config/task.h"

static const struct field include_fields[] = {
	{ "include", FIELD_TEXT, "GLOB", "read these files too", FIELD_LIST, .min = 1 },
	{ 0 },
};

const struct section_kind supervisor_section = {
	.word = "supervisor",
	.tables = { host_settings, pool_settings, include_fields },
};

static const struct section_kind *const kinds[] = {
	&supervisor_section,
	&pool_section,
	&service_section,
	&task_section,
	&schedule_section,
	&queue_section,
	&alert_section,
	NULL,
};

/* A file that is being read. */
struct source {
	struct config_file *file;
	const char *path, *base;
	struct section *section; /* the one that the next key belongs to */
	GPtrArray *pending;	 /* the paths that includes have named so far */
};

static bool
fail_unknown_section(const char *word, const char *name, GError **err)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (const struct section_kind *const *k = kinds; *k; k++)
		g_string_append_printf(known, "%s[%s%s]",
		    k == kinds ? "" :
			k[1]   ? ", " :
				 " or ",
		    (*k)->word, (*k)->named ? " NAME" : "");
	return fail(err, ERR_INVALID, "[%s%s%s] is not a section; write %s", word, *name ? " " : "",
	    name, known->str);
}

static bool
on_section(void *arg, int line, const char *word, const char *name, GError **err)
{
	struct source *src = arg;
	const struct section_kind *const *k = kinds;

	while (*k && strcmp((*k)->word, word) != 0)
		k++;
	if (!*k || (*k)->named != (*name != '\0'))
		return fail_unknown_section(word, name, err);
	if (strlen(name) > NAME_MAX_BYTES || !g_utf8_validate(name, -1, NULL))
		return fail(
		    err, ERR_INVALID, "a name is at most %d bytes of UTF-8", NAME_MAX_BYTES);

	struct section *s = section_find(src->file, *k, name);

	if (s && (*k)->named)
		return fail(err, ERR_INVALID,
		    "there is already a [%s %s], at %s:%d; rename or remove one", word, name,
		    s->path, s->line);
	src->section = s ? s : section_add(src->file, *k, name, src->path, line);
	return true;
}

static bool
has_comment(const char *value)
{
	return g_regex_match_simple("(^|[ \t])[#;]", value, G_REGEX_RAW, 0);
}

static bool
is_quoted(const char *value)
{
	size_t len = strlen(value);

	return len > 1 && strchr("\"'", *value) && value[len - 1] == *value;
}

/* Other programs' files allow these, and here they would silently become part of the value. */
static bool
check_no_quotes_or_comment(const struct field *f, const char *value, GError **err)
{
	if (f->verbatim || f->type == FIELD_ENV || f->type == FIELD_JSON || f->type == FIELD_BYTES)
		return true;
	if (has_comment(value))
		return fail(err, ERR_INVALID, "a comment needs a line of its own");
	if (is_quoted(value))
		return fail(err, ERR_INVALID, "write the value without quotes");
	return true;
}

/* A variable may really hold quotes or a #, so this only warns.  The value may be a secret. */
static void
warn_of_odd_variable(struct config_file *file, const char *place, const char *assignment)
{
	const char *equals = strchr(assignment, '=');
	const char *warning = NULL;

	if (!equals)
		return;
	if (is_quoted(equals + 1) || is_quoted(assignment))
		warning = "keeps its quotes; remove them, unless the program should see them";
	else if (has_comment(equals))
		warning = "keeps what looks like a comment; a comment needs a line of its own";
	else if (!shell_is_assignment(assignment))
		warning =
		    "is a name that /bin/sh may drop; write env NAME=VALUE before the program";
	if (warning)
		g_ptr_array_add(file->warnings,
		    g_strdup_printf("%s: env: %.*s %s", place, (int)(equals - assignment),
			assignment, warning));
}

static const struct field *
find_field(const struct section_kind *kind, const char *key, GError **err)
{
	g_autofree char *nearest = NULL;
	const struct field *f = field_by_option(kind->tables, key, &nearest);

	if (!f && nearest)
		fail(err, ERR_INVALID, "[%s] has no setting %s; did you mean %s?", kind->word, key,
		    g_strdelimit(nearest, "-", '_'));
	else if (!f)
		fail(err, ERR_INVALID, "[%s] has no setting %s; see drover.conf(5)", kind->word,
		    key);
	return f;
}

static bool
add_includes(struct source *src, const char *pattern, GError **err)
{
	GPtrArray *found = include_find(pattern, src->base, err);

	if (!found)
		return false;
	g_ptr_array_add(src->file->directories, include_directory(pattern, src->base));
	g_ptr_array_extend_and_steal(src->pending, found);
	return true;
}

static bool
read_value(struct source *src, const struct field *f, const char *value, GError **err)
{
	if (!check_no_quotes_or_comment(f, value, err))
		return false;
	if (f == include_fields && *value)
		return add_includes(src, value, err);
	return field_parse(f, value, src->base, src->section->values, err);
}

static bool
on_entry(void *arg, int line, const char *key, const char *value, GError **err)
{
	struct source *src = arg;
	struct section *s = src->section;

	if (!s)
		return fail(
		    err, ERR_INVALID, "%s is in no section; put [supervisor] above it", key);

	const struct field *f = find_field(s->kind, key, err);

	if (!f)
		return false;

	const char *earlier = get_str(s->places, f->key);
	g_autofree char *place = g_strdup_printf("%s:%d", src->path, line);

	if (earlier && !(f->flags & FIELD_LIST) && f->type != FIELD_ENV)
		return fail(err, ERR_INVALID,
		    "%s is set twice in this section, first at %s; remove one", key, earlier);
	if (!read_value(src, f, value, err)) {
		g_prefix_error(err, "%s: ", key);
		return false;
	}
	if (f->type == FIELD_ENV)
		warn_of_odd_variable(src->file, place, value);
	if (!earlier)
		set_str(s->places, f->key, place);
	return true;
}

static bool
read_lines(
    struct config_file *file, const char *path, char **lines, GPtrArray *pending, GError **err)
{
	static const struct ini_reader reader = { on_section, on_entry };
	g_autofree char *base = g_path_get_dirname(path);
	struct source src = { file, path, base, NULL, pending };

	g_ptr_array_add(file->paths, g_strdup(path));
	return ini_read(path, lines, &reader, &src, err);
}

/* Patterns may overlap, or match the file that has them.  Each file is read once. */
static bool
is_first_visit(GHashTable *seen, const char *path)
{
	char *real = realpath(path, NULL);

	return !real || g_hash_table_add(seen, real);
}

static char **
lines_of(const char *path, may_read_fn *may_read, GError **err)
{
	return !may_read || may_read(path, err) ? text_read_lines(path, err) : NULL;
}

static bool
read_all(struct config_file *file, const char *main_path, char **main_lines, may_read_fn *may_read,
    GError **err)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
	g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);

	is_first_visit(seen, main_path);
	if (!read_lines(file, main_path, main_lines, pending, err))
		return false;
	for (guint i = 0; i < pending->len; i++) {
		const char *path = pending->pdata[i];

		if (!is_first_visit(seen, path))
			continue;

		g_auto(GStrv) lines = lines_of(path, may_read, err);

		if (!lines || !read_lines(file, path, lines, pending, err))
			return false;
	}
	return true;
}

static struct config_file *
parse(const char *path, char **lines, may_read_fn *may_read, GError **err)
{
	g_autoptr(ConfigFile) file = config_file_new();

	if (!read_all(file, path, lines, may_read, err))
		return NULL;
	for (guint i = 0; i < file->sections->len; i++) {
		struct section *s = file->sections->pdata[i];

		if (s->kind->check && !s->kind->check(file, s, err))
			return NULL;
	}
	return g_steal_pointer(&file);
}

struct config_file *
config_file_parse(const char *path, char **lines, GError **err)
{
	return parse(path, lines, NULL, err);
}

struct config_file *
config_file_read_if(const char *path, may_read_fn *may_read, GError **err)
{
	g_auto(GStrv) lines = lines_of(path, may_read, err);

	return lines ? parse(path, lines, may_read, err) : NULL;
}

struct config_file *
config_file_read(const char *path, GError **err)
{
	return config_file_read_if(path, NULL, err);
}

json_t *
config_file_tasks(const struct config_file *file)
{
	json_t *tasks = json_object();

	for (guint i = 0; i < file->sections->len; i++) {
		const struct section *s = file->sections->pdata[i];
		g_autofree char *reserved = g_strconcat(SCHEDULE_TASK_PREFIX, s->name, NULL);

		if (s->kind == &task_section)
			json_object_set(tasks, s->name, s->values);
		else if (s->kind == &schedule_section)
			json_object_set_new(tasks, reserved, schedule_section_task(file, s));
	}
	return tasks;
}
