#include "supervisord/jobs/groups.h"

#include <string.h>

struct queue_groups {
	struct db *db;
	const char *queue;
	const struct queue_limits *limits; /* NULL unless there is one for groups */
	GHashTable *by_name;
	GPtrArray *unread; /* those whose allowance is yet to be set */
	bool running_is_read;
};

static void
groups_free(void *p)
{
	struct queue_groups *groups = p;

	g_hash_table_unref(groups->by_name);
	g_ptr_array_unref(groups->unread);
	g_free(groups);
}

struct queue_groups *
groups_new(struct db *db, const char *queue, const struct queue_limits *limits)
{
	struct queue_groups *groups = g_new(struct queue_groups, 1);

	*groups = (struct queue_groups){ db, queue, limits_are_for_groups(limits) ? limits : NULL,
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free), g_ptr_array_new() };
	return db_keep(db, groups, groups_free);
}

bool
groups_have_limits(const struct queue_groups *groups)
{
	return groups->limits;
}

static struct job_group *
find_or_add(struct queue_groups *groups, const char *name)
{
	struct job_group *group = g_hash_table_lookup(groups->by_name, name);

	if (group)
		return group;

	size_t size = strlen(name) + 1;

	group = g_malloc(sizeof *group + size);
	*group = (struct job_group){ groups, { INT64_MAX } };
	memcpy(group->name, name, size);
	g_hash_table_insert(groups->by_name, group->name, group);
	return group;
}

struct job_group *
groups_get(struct queue_groups *groups, const char *name)
{
	struct job_group *group = find_or_add(groups, name ? name : NO_GROUP);

	if (groups->limits && !group->is_asked_for)
		g_ptr_array_add(groups->unread, group);
	group->is_asked_for = true;
	return group;
}

const char *
groups_to_json(struct db *db, const GPtrArray *groups)
{
	GString *list = g_string_new("[");

	for (guint i = 0; i < groups->len; i++) {
		const struct job_group *group = groups->pdata[i];

		g_string_append(list, i ? "," : "");
		value_dump_string(list, group->name, strlen(group->name));
	}
	g_string_append_c(list, ']');
	return db_keep(db, g_string_free(list, false), g_free);
}

static void
count_running(const struct cell *column, void *groups)
{
	find_or_add(groups, column->null ? NO_GROUP : column->p)->running++;
}

/* The columns are the group, a time, and its starts at that time. */
static void
count_starts(const struct cell *column, void *arg)
{
	struct queue_groups *groups = arg;
	struct allowance *a = &find_or_add(groups, column[0].p)->allowance;
	int64_t lapses_at = column[1].n + groups->limits->group_rate.period;

	a->jobs -= column[2].n;
	a->more_at = a->more_at ? MIN(a->more_at, lapses_at) : lapses_at;
}

static void
apply_rate(struct queue_groups *groups)
{
	const struct rate *rate = &groups->limits->group_rate;
	struct db *db = groups->db;

	for (guint i = 0; i < groups->unread->len; i++)
		((struct job_group *)groups->unread->pdata[i])->allowance.jobs = rate->count;
	db_each(db, "group_starts_since",
	    ARGS(TEXT(groups_to_json(db, groups->unread)), TEXT(groups->queue),
		INT(db->now - rate->period)),
	    count_starts, groups);
}

void
groups_read_limits(struct queue_groups *groups)
{
	if (groups->unread->len == 0)
		return;

	int64_t max_running = groups->limits->group_max_running;

	if (max_running && !groups->running_is_read)
		db_each(
		    groups->db, "groups_running", ARGS(TEXT(groups->queue)), count_running, groups);
	groups->running_is_read = true;
	if (groups->limits->group_rate.text)
		apply_rate(groups);
	for (guint i = 0; i < groups->unread->len; i++) {
		struct job_group *group = groups->unread->pdata[i];
		struct allowance *a = &group->allowance;

		if (max_running && group->running >= max_running)
			*a = (struct allowance){ 0, HELD_BY_GROUP_MAX_RUNNING,
				a->jobs <= 0 ? a->more_at : 0 };
		else if (a->jobs <= 0)
			*a = (struct allowance){ 0, HELD_BY_GROUP_RATE, a->more_at };
		else if (max_running)
			a->jobs = MIN(a->jobs, max_running - group->running);
	}
	g_ptr_array_set_size(groups->unread, 0);
}

int64_t
groups_record_starts(struct queue_groups *groups)
{
	if (!groups->limits || !groups->limits->group_rate.text)
		return 0;

	struct db *db = groups->db;
	int64_t period = groups->limits->group_rate.period, next = INT64_MAX;
	g_autoptr(GArray) cells = cells_new();
	GHashTableIter iter;
	size_t rows = 0;
	void *value;

	for (g_hash_table_iter_init(&iter, groups->by_name);
	    g_hash_table_iter_next(&iter, NULL, &value);) {
		const struct job_group *g = value;

		if (g->started >= g->allowance.jobs && (g->started || g->allowance.more_at))
			next = MIN(
			    next, g->allowance.more_at ? g->allowance.more_at : db->now + period);
		if (g->started == 0)
			continue;
		cells_add(
		    cells, ARGS(TEXT(groups->queue), TEXT(g->name), INT(db->now), INT(g->started)));
		rows++;
	}
	/* Like a queue's, starts are kept for two periods.  More are forgotten than are added. */
	if (rows > 0)
		db_send(db, "group_starts_forget",
		    ARGS(TEXT(groups->queue), INT(db->now - 2 * period), INT(2 * rows + 100)));
	db_many(db, "group_starts_add", cells, rows, NULL);
	return next == INT64_MAX ? 0 : next;
}

struct allowance
group_allowance_of(struct db *db, const struct queue_limits *limits, int64_t job)
{
	if (!limits_are_for_groups(limits))
		return (struct allowance){ INT64_MAX };

	g_autoptr(json_t) row = db_row(db, "job_group", ARGS(INT(job)));
	struct queue_groups *groups = groups_new(db, limits->queue, limits);
	struct job_group *group = groups_get(groups, get_str(row, "group_key"));

	groups_read_limits(groups);
	group->allowance.group = group->name;
	return group->allowance;
}
