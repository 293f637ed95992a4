#include "supervisord/launcher/sections.h"

#include <unistd.h>

#include "lib/os/root_path.h"
#include "proto/wire.h"
#include "supervisord/config/file.h"
#include "supervisord/config/pool.h"
#include "supervisord/config/service.h"
#include "supervisord/config/user.h"

static void
add_if_it_has_user(json_t *sections, const char *kind, const char *name, json_t *keys)
{
	if (!get_str(keys, "user"))
		return;
	if (!json_object_get(sections, kind))
		json_object_set_new(sections, kind, json_object());
	json_object_set(json_object_get(sections, kind), name, keys);
}

json_t *
sections_read(const char *path, GError **err)
{
	g_autoptr(ConfigFile) file = config_file_read_if(path, only_root_can_change, err);
	g_autoptr(GPtrArray) services = file ? service_sections_read(file, err) : NULL;

	if (!services || !users_check(file, err))
		return NULL;

	g_autoptr(GPtrArray) pools = sections_of(file, &pool_section);
	g_autoptr(json_t) tasks = config_file_tasks(file);
	json_t *sections = json_object(), *task;
	const char *name;

	for (guint i = 0; i < services->len; i++) {
		const struct service_config *c = services->pdata[i];

		add_if_it_has_user(sections, "service", c->name, c->section);
	}
	for (guint i = 0; i < pools->len; i++) {
		const struct section *s = pools->pdata[i];

		add_if_it_has_user(sections, "pool", s->name, s->values);
	}
	/* What a schedule runs is a task too. */
	json_object_foreach (tasks, name, task)
		add_if_it_has_user(sections, "task", name, task);
	return sections;
}

void
sections_save(int fd, const json_t *sections)
{
	g_autoptr(GString) bytes = g_string_new(NULL);

	wire_notification(bytes, "sections", sections);
	if (ftruncate(fd, 0) == 0)
		(void)!pwrite(fd, bytes->str, bytes->len, 0);
}

json_t *
sections_load(int fd)
{
	struct inbox in = { 0 };
	struct message msg = { 0 };

	lseek(fd, 0, SEEK_SET);
	while (inbox_next(&in, &msg, NULL) == 0 && inbox_read(&in, fd) > 0)
		continue;

	json_t *sections = g_steal_pointer(&msg.body);

	message_clear(&msg);
	inbox_clear(&in);
	return sections;
}
