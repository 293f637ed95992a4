#include "supervisord/jobs/limits.h"

#include "supervisord/store/tally.h"

struct rate
rate_from_text(const char *text)
{
	struct rate rate = { text };

	if (text && rate_parse(text, &rate.count, &rate.period, NULL) && rate.count > 0)
		return rate;
	return (struct rate){ 0 };
}

bool
limits_are_for_groups(const struct queue_limits *l)
{
	return l && (l->group_max_running || l->group_rate.text);
}

void
limits_set_rate(struct queue_limits *l, const char *rate)
{
	bool limited =
	    rate && rate_parse(rate, &l->rate_count, &l->rate_period, NULL) && l->rate_count > 0;

	l->rate = limited ? rate : NULL;
}

struct reading {
	struct db *db;
	GTree *queues;
};

/* The columns are those of the statement queues. */
static void
add_limits(const struct cell *column, void *arg)
{
	struct reading *r = arg;
	struct queue_limits *l = db_keep(r->db, g_new(struct queue_limits, 1), g_free);

	*l = (struct queue_limits){ db_copy_text(r->db, &column[0]), column[1].n, column[2].n };
	limits_set_rate(l, db_copy_text(r->db, &column[3]));
	l->paused_at = column[4].n;
	l->paused_by = db_copy_text(r->db, &column[5]);
	l->group_max_running = column[6].n;
	l->group_rate = rate_from_text(db_copy_text(r->db, &column[7]));
	g_tree_insert(r->queues, (char *)l->queue, l);
}

static GTree *
read_limits(struct db *db, const char *statement, const struct cell *args)
{
	GTree *queues = g_tree_new((GCompareFunc)g_strcmp0);

	db_each(db, statement, args, add_limits, &(struct reading){ db, queues });
	return db_keep(db, queues, (GDestroyNotify)g_tree_unref);
}

GTree *
limits_read_all(struct db *db)
{
	return read_limits(db, "queues", NULL);
}

struct queue_limits
limits_read(struct db *db, const char *queue)
{
	const struct queue_limits *stored =
	    g_tree_lookup(read_limits(db, "queue_read", ARGS(TEXT(queue))), queue);

	return stored ? *stored : (struct queue_limits){ queue };
}

struct queue_limits
limits_read_for_update(struct db *db, const char *queue)
{
	ASSERT_WRITER_THREAD();
	db_exec(db, "queues_lock", NULL);
	db->no_queue_limits = false;
	return limits_read(db, queue);
}

void
limits_write(struct db *db, const struct queue_limits *l)
{
	if (!l->rate)
		db_exec(db, "starts_forget", ARGS(TEXT(l->queue), INT(INT64_MAX)));
	if (!l->group_rate.text)
		db_send(db, "group_starts_forget",
		    ARGS(TEXT(l->queue), INT(INT64_MAX), INT(INT64_MAX)));
	if (l->paused || l->max_running || l->rate || limits_are_for_groups(l))
		db_exec(db, "queue_write",
		    ARGS(TEXT(l->queue), INT(l->paused), INT_IF(l->max_running, l->max_running),
			TEXT(l->rate), INT_IF(l->paused && l->paused_at, l->paused_at),
			TEXT(l->paused ? l->paused_by : NULL),
			INT_IF(l->group_max_running, l->group_max_running),
			TEXT(l->group_rate.text)));
	else
		db_exec(db, "queue_forget", ARGS(TEXT(l->queue)));
	db->news |= NEWS_WORK | NEWS_RECALL;
}

struct allowance
limits_allowance_after(const struct queue_limits *l, struct queue_usage used)
{
	struct allowance a = { INT64_MAX };

	if (l->paused)
		return (struct allowance){ 0, HELD_BY_PAUSE };
	if (l->max_running > 0)
		a.jobs = l->max_running - used.running;
	if (a.jobs <= 0)
		return (struct allowance){ 0, HELD_BY_MAX_RUNNING };
	if (!l->rate)
		return a;
	a.jobs = CLAMP(l->rate_count - used.starts, 0, a.jobs);
	a.held = a.jobs == 0 ? HELD_BY_RATE : HELD_BY_NOTHING;
	a.more_at = used.first_start + l->rate_period;
	return a;
}

struct allowance
limits_allowance(struct db *db, const struct queue_limits *l, const GArray *tally)
{
	if (!l)
		return (struct allowance){ INT64_MAX };

	g_autoptr(json_t) starts = l->rate && !l->paused ?
	    db_row(db, "starts_since", ARGS(TEXT(l->queue), INT(db->now - l->rate_period))) :
	    NULL;

	return limits_allowance_after(l,
	    (struct queue_usage){ tally_count(tally, l->queue, JOB_RUNNING),
		get_int(starts, "n", 0), get_int(starts, "first", db->now) });
}

void
limits_record_starts(struct db *db, const struct queue_limits *l, int64_t started)
{
	if (started == 0 || !l->rate)
		return;
	/*
	 * Starts are kept for two periods, since another host's transaction may have begun earlier.
	 */
	db_send(db, "starts_forget", ARGS(TEXT(l->queue), INT(db->now - 2 * l->rate_period)));
	db_send(db, "starts_add", ARGS(TEXT(l->queue), INT(db->now), INT(started)));
}
