#include "ctl/import/supervisor_conf.h"

#include "ctl/import/supervisor_program.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/include.h"
#include "proto/service.h"

#define DEFAULT_PRIORITY 999

/* A program in one group.  One that no [group] names is in a group of its own. */
struct member {
	const struct pyini_section *section;
	const char *name, *group;
	int64_t group_priority, priority;
	json_t *keys;
};

struct conf {
	struct import import;
	pyini_t *ini;
	json_t *names; /* the expansions that every section has */
	struct program_defaults defaults;
	GArray *members;
	GHashTable *grouped; /* the sections that a [group] names */
	GHashTable *taken;   /* the services' names */
};

/* Sections that have no counterpart, by how their titles start. */
static const struct {
	const char *prefix, *advice;
} left_out[] = {
	{ "eventlistener:", "[alert] reports crashes, and total_memory limits memory" },
	{ "fcgi-program:", "write a service with \"listen\", and end its command with <&3" },
	{ "unix_http_server", "socket_group says who may use Drover's socket" },
	{ "inet_http_server", "Drover has its own protocol" },
	{ "supervisorctl", "droverctl needs no settings" },
	{ "rpcinterface:", "Drover has its own protocol" },
	{ "", "Supervisor itself has no such section" },
};

static struct import_section
open_section(struct conf *c, const struct pyini_section *ini)
{
	return (struct import_section){ &c->import, ini, c->names };
}

static const char *
keep(struct conf *c, const char *text)
{
	return g_string_chunk_insert(c->import.strings, text);
}

static const char *
name_in_title(struct conf *c, const struct pyini_section *section)
{
	g_autofree char *name = g_strstrip(g_strdup(strchr(section->title, ':') + 1));

	return keep(c, name);
}

static char *
directory_of(const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);

	return g_canonicalize_filename(directory, NULL);
}

static void
read_included(struct conf *c, const struct import_section *s, const char *pattern, const char *base)
{
	g_autoptr(GError) err = NULL;
	g_autoptr(GPtrArray) paths = include_find(pattern, base, &err);

	if (err && strpbrk(pattern, "*?["))
		import_fail(s, "files", "%s", err->message);
	else if (err)
		import_warn(s, "files", "%s", err->message);
	else if (paths->len == 0)
		import_warn(s, "files", "no file matches %s", pattern);
	for (guint i = 0; paths && i < paths->len && !c->import.error; i++) {
		g_autofree char *directory = directory_of(paths->pdata[i]);
		g_auto(GStrv) lines = text_read_lines(paths->pdata[i], &c->import.error);

		if (lines)
			pyini_read(c->ini, paths->pdata[i], directory, lines, &c->import.error);
	}
}

static void
read_includes(struct conf *c, const char *base)
{
	struct import_section s = open_section(c, pyini_section(c->ini, "include"));
	const struct pyini_entry *files = pyini_get(s.ini, "files");
	g_autofree char *written = files ? g_strdup(files->value->str) : NULL;
	g_auto(GStrv) patterns = g_strsplit_set(import_text(&s, "files", ""), " \t\n", -1);

	for (char **pattern = patterns; *pattern; pattern++)
		if (**pattern)
			read_included(c, &s, *pattern, base);
	if (files && strcmp(written, files->value->str) != 0)
		import_warn(
		    &s, "files", "not read; Supervisor follows only the main file's includes");
	import_warn_of_unused(&s);
}

/* Supervisor expands its own environment twice, and has a directory and a mask only as a daemon. */
static void
read_defaults(struct conf *c)
{
	struct import_section s = open_section(c, pyini_section(c->ini, "supervisord"));
	const char *directory = import_text(&s, "directory", NULL);
	const char *mask = import_text(&s, "umask", NULL);
	const char *variables = import_text(&s, "environment", NULL);

	import_environment(
	    &s, import_expand(&s, "environment", variables), c->defaults.environment);
	c->defaults.user = import_text(&s, "user", NULL);
	if (!import_bool(&s, "nodaemon", false)) {
		g_autofree char *absolute =
		    directory ? g_canonicalize_filename(directory, NULL) : NULL;

		c->defaults.directory = absolute ? keep(c, absolute) : NULL;
		c->defaults.umask = mask;
	}
	import_warn_of_unused(&s);
}

/* Supervisor allows more in a name than we do, and lets two groups have the same program. */
static const char *
service_name(struct conf *c, const struct import_section *s, const char *wanted)
{
	g_autofree char *stem = g_strndup(wanted, SERVICE_NAME_MAX);
	g_autoptr(GString) name = g_string_new(NULL);

	g_strcanon(stem, SERVICE_NAME_CHARS, '_');
	g_string_printf(name, "%s%.*s", g_ascii_isalnum(*stem) ? "" : "x",
	    SERVICE_NAME_MAX - !g_ascii_isalnum(*stem), stem);
	for (guint n = g_hash_table_size(c->taken); g_hash_table_contains(c->taken, name->str); n++)
		g_string_append_printf(g_string_truncate(name, SERVICE_NAME_MAX - 12), "-%u", n);
	if (strcmp(name->str, wanted) != 0)
		import_warn(
		    s, NULL, "the name is taken or not allowed, so it becomes %s", name->str);

	const char *kept = keep(c, name->str);

	g_hash_table_add(c->taken, (char *)kept);
	return kept;
}

/* group is NULL for a program that is in none. */
static void
add_member(struct conf *c, const struct pyini_section *program, const struct import_section *group)
{
	g_autoptr(json_t) names = json_copy(c->names);
	struct import_section s = { &c->import, program, names };
	const char *name = name_in_title(c, program);
	struct member m = { program, .group = group ? name_in_title(c, group->ini) : name };

	set_str(names, "program_name", name);
	set_str(names, "group_name", m.group);
	m.priority = import_int(&s, "priority", DEFAULT_PRIORITY);
	m.group_priority = group ? import_int(group, "priority", DEFAULT_PRIORITY) : m.priority;
	m.keys = supervisor_program(&s, &c->defaults);
	if (!m.keys)
		return;
	m.name = service_name(c, &s, name);
	g_array_append_val(c->members, m);
}

static void
read_group(struct conf *c, const struct pyini_section *section)
{
	struct import_section s = open_section(c, section);
	g_auto(GStrv) programs = g_strsplit(import_text(&s, "programs", ""), ",", -1);

	import_warn(&s, NULL, "its programs are carried over, but commands must name each");
	for (char **name = programs; *name; name++) {
		g_autofree char *title = g_strconcat("program:", g_strstrip(*name), NULL);
		g_autofree char *fcgi_title = g_strconcat("fcgi-", title, NULL);
		struct pyini_section *program = pyini_section(c->ini, title);

		if (program) {
			g_hash_table_add(c->grouped, program);
			add_member(c, program, &s);
		} else if (!pyini_section(c->ini, fcgi_title)) {
			import_fail(&s, "programs",
			    "there is no [%s]; import the file that "
			    "includes it, or remove the name",
			    title);
		}
	}
	import_int(&s, "priority", DEFAULT_PRIORITY);
	import_warn_of_unused(&s);
}

static void
read_other_section(struct conf *c, const struct pyini_section *section)
{
	struct import_section s = open_section(c, section);
	const char *title = section->title;
	size_t i = 0;

	if (g_str_has_prefix(title, "group:") || g_hash_table_contains(c->grouped, section) ||
	    strcmp(title, "supervisord") == 0 || strcmp(title, "include") == 0)
		return;
	if (g_str_has_prefix(title, "program:")) {
		add_member(c, section, NULL);
		return;
	}
	while (!g_str_has_prefix(title, left_out[i].prefix))
		i++;
	import_warn(&s, NULL, "not carried over; %s", left_out[i].advice);
}

static void
read_programs(struct conf *c)
{
	const GPtrArray *sections = c->ini->sections;

	for (guint i = 0; i < sections->len; i++)
		if (g_str_has_prefix(((struct pyini_section *)sections->pdata[i])->title, "group:"))
			read_group(c, sections->pdata[i]);
	for (guint i = 0; i < sections->len; i++)
		read_other_section(c, sections->pdata[i]);
}

static int
compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	if (a->group_priority != b->group_priority)
		return a->group_priority < b->group_priority ? -1 : 1;
	if (strcmp(a->group, b->group) != 0)
		return strcmp(a->group, b->group);
	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* Follows the members in their order, to know which had the last priority before the present. */
struct tiers {
	int64_t priority;
	GString *present, *previous; /* names, each after a space */
};

static void
tiers_enter(struct tiers *t, int64_t priority)
{
	if (priority != t->priority && t->present->len > 0) {
		g_string_assign(t->previous, t->present->str);
		g_string_truncate(t->present, 0);
	}
	t->priority = priority;
}

/* Nothing comes after a service that waits to be started by hand, as it would wait too. */
static void
convert_priorities(struct conf *c)
{
	struct tiers groups = { 0, g_string_new(NULL), g_string_new(NULL) };
	struct tiers in_group = { 0, g_string_new(NULL), g_string_new(NULL) };

	g_array_sort(c->members, compare_members);
	for (guint i = 0; i < c->members->len; i++) {
		struct member *m = &g_array_index(c->members, struct member, i);
		struct import_section s = open_section(c, m->section);

		if (i > 0 &&
		    (m[-1].group_priority != m->group_priority ||
			strcmp(m[-1].group, m->group) != 0)) {
			g_string_truncate(in_group.present, 0);
			g_string_truncate(in_group.previous, 0);
		}
		tiers_enter(&groups, m->group_priority);
		tiers_enter(&in_group, m->priority);

		const GString *after = in_group.previous->len ? in_group.previous : groups.previous;

		if (after->len > 0) {
			set_str(m->keys, "after", after->str + 1);
			import_warn(&s, "priority",
			    "its place in the order becomes \"after\", which "
			    "also waits until the earlier ones are ready");
		}
		if (!str_is(m->keys, "autostart", "no")) {
			g_string_append_printf(groups.present, " %s", m->name);
			g_string_append_printf(in_group.present, " %s", m->name);
		}
	}
	g_string_free(groups.present, true);
	g_string_free(groups.previous, true);
	g_string_free(in_group.present, true);
	g_string_free(in_group.previous, true);
}

static json_t *
read_services(struct conf *c, const char *path, char *const *lines)
{
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
	g_autofree char *directory = directory_of(path);
	json_t *services = json_array();

	set_str(c->names, "host_node_name", g_get_host_name());
	if (!pyini_read(c->ini, name, directory, lines, &c->import.error))
		return services;
	read_includes(c, directory);
	read_defaults(c);
	read_programs(c);
	convert_priorities(c);
	for (guint i = 0; i < c->members->len; i++) {
		const struct member *m = &g_array_index(c->members, struct member, i);

		json_array_append_new(
		    services, json_pack("{ss so}", "name", m->name, "keys", m->keys));
	}
	return services;
}

json_t *
supervisor_conf_read(const char *path, char *const *lines, json_t *warnings, GError **err)
{
	g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
	g_autoptr(pyini_t) ini = pyini_new();
	g_autoptr(json_t) names = json_object();
	g_autoptr(json_t) environment = json_object();
	g_autoptr(GArray) members = g_array_new(false, false, sizeof(struct member));
	g_autoptr(GHashTable) grouped = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	struct conf c = { { warnings, NULL, strings }, ini, names, { .environment = environment },
		members, grouped, taken };
	g_autoptr(json_t) services = read_services(&c, path, lines);

	if (!c.import.error)
		return g_steal_pointer(&services);
	g_propagate_error(err, c.import.error);
	return NULL;
}
