#include "supervisord/jobs/worker_info.h"

#include <string.h>

/* In the order of their bits. */
static const char *const kind_names[] = { "noop", "http", "command", NULL };

struct worker_info *
worker_info_copy(const struct worker_info *info)
{
	struct worker_info *copy = g_rc_box_dup(sizeof *info, (struct worker_info *)info);

	copy->pool = g_strdup(info->pool);
	copy->last_error = g_strdup(info->last_error);
	copy->queues = info->queues ? g_strdupv(info->queues) : g_new0(char *, 1);
	copy->tasks = info->tasks ? g_strdupv(info->tasks) : g_new0(char *, 1);
	return copy;
}

struct worker_info *
worker_info_ref(struct worker_info *info)
{
	return g_rc_box_acquire(info);
}

static void
worker_info_clear(void *p)
{
	struct worker_info *info = p;

	g_free(info->pool);
	g_free(info->last_error);
	g_strfreev(info->queues);
	g_strfreev(info->tasks);
}

void
worker_info_unref(struct worker_info *info)
{
	g_rc_box_release_full(info, worker_info_clear);
}

GPtrArray *
worker_info_array_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)worker_info_unref);
}

static char **
names_from_json(const json_t *list)
{
	char **names = g_new0(char *, json_array_size(list) + 1);

	for (size_t i = 0; i < json_array_size(list); i++)
		names[i] = g_strdup(json_string_value(json_array_get(list, i)));
	return names;
}

static json_t *
names_to_json(char *const *names)
{
	json_t *list = json_array();

	for (; *names; names++)
		json_array_append_new(list, value_str(*names));
	return list;
}

void
unkillable_from_json(struct unkillable *to, const json_t *list)
{
	for (size_t i = 0; i < UNKILLABLE_MAX; i++) {
		const json_t *item = json_array_get(list, i);

		to[i] = (struct unkillable){ get_int(item, "id", 0), get_int(item, "attempt", 0),
			get_int(item, "pid", 0) };
	}
}

static json_t *
unkillable_to_json(const struct unkillable *u)
{
	json_t *list = json_array();

	for (size_t i = 0; i < UNKILLABLE_MAX && u[i].job; i++)
		json_array_append_new(list,
		    json_pack("{sI sI sI}", "id", (json_int_t)u[i].job, "attempt",
			(json_int_t)u[i].attempt, "pid", (json_int_t)u[i].pid));
	return list;
}

struct worker_info *
worker_info_from_json(const json_t *map)
{
	struct worker_info info = {
		.pool = g_strdup(get_str(map, "pool")),
		.pid = (pid_t)get_int(map, "pid", 0),
		.slots = (int)get_int(map, "slots", 0),
		.extra_slots = (int)get_int(map, "extra_slots", 0),
		.revision = (int)get_int(map, "revision", 0),
		.queues = names_from_json(json_object_get(map, "queues")),
		.tasks = names_from_json(json_object_get(map, "tasks")),
		.allow_shell_jobs = get_bool(map, "allow_shell_jobs"),
		.draining = get_bool(map, "draining"),
		.planned = get_bool(map, "planned"),
	};

	for (int i = 0; kind_names[i]; i++)
		if (list_has(json_object_get(map, "kinds"), kind_names[i]))
			info.kinds |= 1U << i;
	unkillable_from_json(info.unkillable, json_object_get(map, "unkillable"));
	return g_rc_box_dup(sizeof info, &info);
}

json_t *
worker_info_to_json(const struct worker_info *info)
{
	json_t *map = json_object(), *kinds = json_array();

	for (int i = 0; kind_names[i]; i++)
		if (info->kinds & (1U << i))
			json_array_append_new(kinds, value_str(kind_names[i]));
	set_str(map, "pool", info->pool);
	json_object_set_new(map, "pid", info->pid ? json_integer(info->pid) : json_null());
	set_int(map, "slots", info->slots);
	json_object_set_new(map, "queues", names_to_json(info->queues));
	json_object_set_new(map, "tasks", names_to_json(info->tasks));
	json_object_set_new(map, "kinds", kinds);
	set_int(map, "extra_slots", info->extra_slots);
	set_int(map, "revision", info->revision);
	set_bool(map, "allow_shell_jobs", info->allow_shell_jobs);
	set_bool(map, "draining", info->draining);
	set_bool(map, "planned", info->planned);
	if (info->unkillable[0].job)
		json_object_set_new(map, "unkillable", unkillable_to_json(info->unkillable));
	return map;
}

unsigned
task_kind(const json_t *task)
{
	if (get_str(task, "url"))
		return KIND_HTTP;
	return get_str(task, "command") ? KIND_COMMAND : 0;
}

bool
worker_takes_queue(const struct worker_info *w, const char *queue)
{
	if (!*w->queues)
		return !g_str_has_prefix(queue, SMOKE_QUEUE_PREFIX);
	return g_strv_contains((const char *const *)w->queues, queue);
}

bool
worker_is_allowed(const struct worker_info *w, const struct need *need)
{
	return !need->shell_jobs || w->allow_shell_jobs;
}

bool
worker_is_able(const struct worker_info *w, const struct need *need)
{
	if (need->new_worker && w->revision < WORKER_REVISION)
		return false;
	if (need->kind != NEED_TASK)
		return w->kinds & (need->kind == NEED_HTTP ? KIND_HTTP : KIND_COMMAND);
	return ((w->kinds & KIND_NOOP) && strcmp(need->task, "noop") == 0) ||
	    g_strv_contains((const char *const *)w->tasks, need->task);
}

enum slot_kind
worker_slot_for(const struct worker_info *w, const struct lane *lane)
{
	enum slot_kind kind = need_of_lane(lane).slot;

	return w->extra_slots > (kind == SLOT_UNCOUNTED) ? kind : SLOT_USUAL;
}

bool
worker_serves(const struct worker_info *w, const struct lane *lane)
{
	struct need need = need_of_lane(lane);

	return worker_takes_queue(w, lane->queue) && worker_is_allowed(w, &need) &&
	    worker_is_able(w, &need);
}

bool
workers_serve_alike(const struct worker_info *a, const struct worker_info *b)
{
	return a->kinds == b->kinds && a->revision == b->revision &&
	    a->allow_shell_jobs == b->allow_shell_jobs &&
	    MIN(a->extra_slots, 2) == MIN(b->extra_slots, 2) &&
	    g_strv_equal((const char *const *)a->queues, (const char *const *)b->queues) &&
	    g_strv_equal((const char *const *)a->tasks, (const char *const *)b->tasks);
}
