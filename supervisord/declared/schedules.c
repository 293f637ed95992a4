/* [schedule]: its definition is the keys of "schedule.set", and the defaults of its task. */
#include "lib/os/proc.h"
#include "supervisord/config/schedule.h"
#include "supervisord/config/task_keys.h"
#include "supervisord/cron/definition.h"
#include "supervisord/declared/kind.h"
#include "supervisord/store/spec.h"

static struct description
describe_schedule(const struct config_file *file, const struct section *s)
{
	const json_t *base = schedule_section_base(file, s);
	g_autoptr(json_t) task = schedule_section_task(file, s);
	g_autoptr(json_t) args = schedule_section_args(s), defaults = task_defaults(base);
	g_autofree char *args_text = spec_encode(args), *defaults_text = spec_encode(defaults);
	json_t *definition = json_pack("{ss ss}", "args", args_text, "defaults", defaults_text);

	/* Another host may be the one to apply it, and cannot know which boot this one is in. */
	if (g_ascii_strcasecmp(get_str(s->values, "expr"), "@reboot") == 0)
		set_str(definition, "boot_id", proc_boot_id());
	return (struct description){ definition, json_pack("[OO?]", s->values, base),
		task_runs_something(task) };
}

static bool
schedule_exists(struct db *db, const char *name)
{
	g_autoptr(schedule_t) s = schedule_read(db, name, NULL);

	return s != NULL;
}

static json_t *
decode_part(const json_t *definition, const char *key)
{
	const char *text = get_str(definition, key);
	json_t *part = text ? spec_decode(text) : NULL;

	return part ? part : json_object();
}

static bool
apply_schedule(struct db *db, const struct declaration *d, json_t *definition, GError **err)
{
	g_autoptr(schedule_t) old = schedule_read(db, d->name, NULL);
	struct definition def;

	if (old && old->set_at == d->applied_at)
		return false;

	g_autoptr(json_t) args = decode_part(definition, "args");
	g_autoptr(json_t) defaults = decode_part(definition, "defaults");
	bool ok = definition_init_declared(&def, args, defaults, d, err);

	def.boot_id = get_str(definition, "boot_id");

	g_autoptr(schedule_t) stored = ok ? definition_store(db, &def) : NULL;

	definition_clear(&def);
	return stored != NULL;
}

/* Its runs stay until the retention ends, so that undoing a deploy brings them back. */
static void
remove_schedule(struct db *db, const char *name)
{
	g_autoptr(schedule_t) s = schedule_read_for_update(db, name, NULL);

	if (s)
		schedule_delete_keeping_runs(db, name, NULL);
}

const struct declared_kind declared_schedules = {
	.section = &schedule_section,
	.describe = describe_schedule,
	.intact = "schedules_as_declared",
	.exists = schedule_exists,
	.apply = apply_schedule,
	.remove = remove_schedule,
};
