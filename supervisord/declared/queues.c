/* [queue]: its limits are the file's, and its pause is left to commands. */
#include "proto/requests.h"
#include "supervisord/config/queue.h"
#include "supervisord/declared/kind.h"
#include "supervisord/methods/queue.h"

/* Returns the keys of a "queue.set" that gives these limits, and lifts all others. */
static json_t *
complete_request(const char *name, json_t *limits)
{
	json_t *args = json_pack("{ss}", "queue", name);

	for (const struct field *f = queue_limit_fields; f->key; f++)
		field_parse(f, "none", NULL, args, NULL);
	if (limits)
		json_object_update(args, limits);
	return args;
}

static struct description
describe_queue(const struct config_file *file, const struct section *s)
{
	return (struct description){ json_deep_copy(s->values) };
}

static bool
queue_has_limits(struct db *db, const char *name)
{
	g_autoptr(json_t) args = complete_request(name, NULL);

	return queue_set_would_change(db, args);
}

static bool
set_limits(struct db *db, const char *name, json_t *limits)
{
	g_autoptr(json_t) args = complete_request(name, limits);
	bool differs = queue_set_would_change(db, args);

	if (differs)
		json_decref(queue_set(db, args, NULL));
	return differs;
}

static bool
apply_queue(struct db *db, const struct declaration *d, json_t *definition, GError **err)
{
	return queue_may_be_set(db, definition, err) && set_limits(db, d->name, definition);
}

static void
remove_queue(struct db *db, const char *name)
{
	set_limits(db, name, NULL);
}

const struct declared_kind declared_queues = {
	.section = &queue_section,
	.describe = describe_queue,
	.exists = queue_has_limits,
	.apply = apply_queue,
	.remove = remove_queue,
};
