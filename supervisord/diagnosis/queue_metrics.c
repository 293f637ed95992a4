/* Prometheus text about jobs: depths from the store, and outcomes as this run has seen them. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/base/prometheus.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/dispatch/counters.h"
#include "supervisord/jobs/limits.h"
#include "supervisord/store/lane.h"
#include "supervisord/store/tally.h"

#define DURATIONS "attempt_duration_seconds"

/* The oldest job of a lane is the first of some priority, and each priority costs a look-up. */
#define PRIORITIES_MAX 32
#define LOOKUPS_MAX 2000

struct scrape {
	void (*done)(const GString *text, void *arg);
	void *arg;
};

static void
end_sample_in_seconds(GString *out, int64_t ms)
{
	g_string_append_printf(out, "} %" PRId64 ".%03" PRId64 "\n", ms / SECOND, ms % SECOND);
}

static void
write_jobs(GString *out, const char *name, const char *queue, const struct series *s)
{
	for (int state = 0; state < JOB_STATES; state++) {
		metric_begin(out, name, "queue", queue);
		g_string_append_printf(
		    out, ",state=\"%s\"} %" PRId64 "\n", job_state_names[state], s->jobs[state]);
	}
}

static void
write_oldest(GString *out, const char *name, const char *queue, const struct series *s)
{
	metric_begin(out, name, "queue", queue);
	end_sample_in_seconds(out, s->oldest);
}

static void
write_paused(GString *out, const char *name, const char *queue, const struct series *s)
{
	metric_begin(out, name, "queue", queue);
	g_string_append_printf(out, "} %d\n", s->paused);
}

static void
write_outcomes(GString *out, const char *name, const char *queue, const struct series *s)
{
	for (int i = 0; i < OUTCOMES; i++) {
		metric_begin(out, name, "queue", queue);
		g_string_append_printf(
		    out, ",outcome=\"%s\"} %" PRId64 "\n", outcome_names[i], s->outcomes[i]);
	}
}

static void
write_durations(GString *out, const char *name, const char *queue, const struct series *s)
{
	int64_t count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(s->buckets); i++) {
		char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";

		if (i < DURATION_BOUNDS)
			g_ascii_formatd(
			    bound, sizeof(bound), "%g", (double)duration_bounds[i] / SECOND);
		count += s->buckets[i];
		metric_begin(out, DURATIONS "_bucket", "queue", queue);
		g_string_append_printf(out, ",le=\"%s\"} %" PRId64 "\n", bound, count);
	}
	metric_begin(out, DURATIONS "_sum", "queue", queue);
	end_sample_in_seconds(out, s->duration);
	metric_begin(out, DURATIONS "_count", "queue", queue);
	g_string_append_printf(out, "} %" PRId64 "\n", count);
}

struct family {
	const char *name, *type, *help;
	void (*write)(GString *out, const char *name, const char *queue, const struct series *s);
};

static const struct family stored_metrics[] = {
	{ "jobs", "gauge", "Jobs in the store, by queue and state.", write_jobs },
	{ "oldest_waiting_age_seconds", "gauge",
	    "How long a queue's oldest waiting job has been due.", write_oldest },
	{ "queue_paused", "gauge", "Whether a queue is paused.", write_paused },
	{ 0 },
};

static const struct family counted_metrics[] = {
	{ "attempts_total", "counter", "Attempts that this supervisor ended, by outcome.",
	    write_outcomes },
	{ DURATIONS, "histogram", "How long those attempts ran.", write_durations },
	{ 0 },
};

static void
write_families(GString *out, const struct family *f, const struct series_table *table)
{
	for (; table->queues && f->name; f++) {
		metric_heading(out, f->name, f->type, f->help);
		for (GTreeNode *n = g_tree_node_first(table->queues); n; n = g_tree_node_next(n))
			f->write(out, f->name, g_tree_node_key(n), g_tree_node_value(n));
	}
}

static int64_t
oldest_wait(struct db *db, const struct lane *lane, int *lookups)
{
	int64_t age = 0, priority = INT64_MIN;

	for (int i = 0; i < PRIORITIES_MAX && *lookups < LOOKUPS_MAX; i++) {
		struct waiting_job first = lane_first_job(db, lane, priority);

		*lookups += 1;
		if (!first.id)
			break;
		age = MAX(age, db->now - first.since);
		priority = first.priority + 1;
	}
	return age;
}

static void *
read_depths(struct db *db, const json_t *args, GError **err)
{
	g_autoptr(GString) out = g_string_new(NULL);
	GTree *limits = limits_read_all(db);
	const GArray *tally = tally_read_as_shown(db);
	struct series_table depths = { 0 };
	int lookups = 0;

	for (guint i = 0; i < tally->len; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);
		struct series *s = series_of(&depths, t->lane.queue);
		int64_t age = t->jobs[JOB_WAITING] > 0 ? oldest_wait(db, &t->lane, &lookups) : 0;

		for (int state = 0; state < JOB_STATES; state++)
			s->jobs[state] += t->jobs[state];
		s->oldest = MAX(s->oldest, age);
	}
	for (GTreeNode *n = g_tree_node_first(limits); n; n = g_tree_node_next(n)) {
		const struct queue_limits *l = g_tree_node_value(n);

		if (l->paused)
			series_of(&depths, l->queue)->paused = true;
	}
	write_families(out, stored_metrics, &depths);
	series_table_clear(&depths);
	return value_bytes(out->str, out->len);
}

static void
answer(void *asker, void *result, const char *failure, const GError *error)
{
	g_autofree struct scrape *scrape = asker;
	g_autoptr(json_t) depths = result;
	g_autoptr(GString) out = g_string_new(json_string_value(depths));

	write_families(out, counted_metrics, counters_all());
	g_string_append_printf(out,
	    "# HELP drover_store_up Whether the store answers.\n"
	    "# TYPE drover_store_up gauge\n"
	    "drover_store_up %d\n",
	    depths != NULL);
	scrape->done(out, scrape->arg);
}

void
queue_metrics(void (*done)(const GString *text, void *arg), void *arg)
{
	static const struct timed_read_type type = { read_depths, answer,
		(GDestroyNotify)json_decref };
	struct scrape *scrape = g_new(struct scrape, 1);

	*scrape = (struct scrape){ done, arg };
	timed_read_start(&type, NULL, scrape);
}
