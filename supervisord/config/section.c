#include "supervisord/config/section.h"
#include "lib/base/error.h"

const struct field user_fields[] = {
	{ "user", FIELD_NAME, "NAME[:GROUP]", "run it as this user" },
	{ 0 },
};

const struct field command_fields[] = {
	{ "command", FIELD_TEXT, "COMMAND", "what to run, as for /bin/sh -c", .min = 1,
	    .verbatim = true },
	{ 0 },
};

static void
section_free(void *arg)
{
	struct section *s = arg;

	g_free(s->name);
	g_free(s->path);
	json_decref(s->values);
	json_decref(s->places);
	g_free(s);
}

struct config_file *
config_file_new(void)
{
	struct config_file *file = g_new(struct config_file, 1);

	*file = (struct config_file){
		.sections = g_ptr_array_new_with_free_func(section_free),
		.by_title = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.paths = g_ptr_array_new_with_free_func(g_free),
		.directories = g_ptr_array_new_with_free_func(g_free),
		.warnings = g_ptr_array_new_with_free_func(g_free),
	};
	return file;
}

void
config_file_free(struct config_file *file)
{
	g_ptr_array_unref(file->sections);
	g_hash_table_unref(file->by_title);
	g_ptr_array_unref(file->paths);
	g_ptr_array_unref(file->directories);
	g_ptr_array_unref(file->warnings);
	g_free(file);
}

static char *
title(const struct section_kind *kind, const char *name)
{
	return g_strconcat("[", kind->word, *name ? " " : "", name, "]", NULL);
}

char *
section_title(const struct section *s)
{
	return title(s->kind, s->name);
}

struct section *
section_add(struct config_file *file, const struct section_kind *kind, const char *name,
    const char *path, int line)
{
	struct section *s = g_new(struct section, 1);

	*s = (struct section){ kind, g_strdup(name), g_strdup(path), line, json_object(),
		json_object() };
	g_ptr_array_add(file->sections, s);
	g_hash_table_insert(file->by_title, section_title(s), s);
	return s;
}

struct section *
section_find(const struct config_file *file, const struct section_kind *kind, const char *name)
{
	g_autofree char *key = title(kind, name);

	return g_hash_table_lookup(file->by_title, key);
}

GPtrArray *
sections_of(const struct config_file *file, const struct section_kind *kind)
{
	GPtrArray *found = g_ptr_array_new();

	for (guint i = 0; i < file->sections->len; i++) {
		struct section *s = file->sections->pdata[i];

		if (s->kind == kind)
			g_ptr_array_add(found, s);
	}
	return found;
}

static char *
message_prefix(const struct section *s, const char *key)
{
	const char *place = key ? get_str(s->places, key) : NULL;
	g_autofree char *heading = section_title(s);

	return place ? g_strdup_printf("%s: %s: ", place, heading) :
		       g_strdup_printf("%s:%d: %s: ", s->path, s->line, heading);
}

bool
section_blame(const struct section *s, const char *key, GError **err)
{
	g_autofree char *prefix = message_prefix(s, key);

	g_prefix_error(err, "%s", prefix);
	return false;
}

bool
section_fail(const struct section *s, const char *key, GError **err, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *message = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	fail(err, ERR_INVALID, "%s", message);
	return section_blame(s, key, err);
}

void
section_warn(
    struct config_file *file, const struct section *s, const char *key, const char *fmt, ...)
{
	g_autofree char *prefix = message_prefix(s, key);
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *message = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	g_ptr_array_add(file->warnings, g_strconcat(prefix, message, NULL));
}
