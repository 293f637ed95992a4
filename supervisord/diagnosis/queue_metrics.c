/* Prometheus text about jobs: depths from the store, and outcomes as this run has seen them. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/base/prometheus.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/diagnosis/timed_read.h"
#include "supervisord/dispatch/counters.h"
#include "supervisord/dispatch/queue.h"

/* Queues past the budget share one label, which bounds both memory and the text. */
#define LABEL_BUDGET (64 << 10)
#define LABEL_COST(queue) (80 + 2 * strlen(queue))
#define OTHER_QUEUES "(other)"

#define DURATIONS "attempt_duration_seconds"

/* The oldest job of a lane is the first of some priority; each costs a look-up. */
#define PRIORITIES_MAX 32
#define LOOKUPS_MAX 2000

static const int64_t bounds[] = { 10, 50, 100, 500, SECOND, 5 * SECOND, 15 * SECOND, MINUTE,
	5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR };

struct series {
	/* From the store. */
	int64_t jobs[JOB_STATES], oldest;
	bool paused;

	/* From this run. */
	int64_t outcomes[OUTCOMES], buckets[G_N_ELEMENTS(bounds) + 1], duration;
};

struct ledger {
	GTree *queues; /* of struct series, by name */
	size_t spent;
};

struct scrape {
	void (*done)(const GString *text, void *arg);
	void *arg;
};

static struct ledger counters;

static int
by_name(const void *a, const void *b, void *unused)
{
	return strcmp(a, b);
}

static struct series *
series_of(struct ledger *l, const char *queue)
{
	if (!l->queues)
		l->queues = g_tree_new_full(by_name, NULL, g_free, g_free);
	if (g_str_has_prefix(queue, SMOKE_QUEUE_PREFIX))
		queue = SMOKE_QUEUE_PREFIX "*";

	struct series *s = g_tree_lookup(l->queues, queue);

	if (!s && l->spent > LABEL_BUDGET)
		s = g_tree_lookup(l->queues, queue = OTHER_QUEUES);
	if (!s) {
		s = g_new0(struct series, 1);
		g_tree_insert(l->queues, g_strdup(queue), s);
		l->spent += LABEL_COST(queue);
	}
	return s;
}

static void
ledger_clear(struct ledger *l)
{
	g_clear_pointer(&l->queues, g_tree_unref);
	l->spent = 0;
}

void
counters_note(const char *queue, enum outcome outcome, int64_t duration)
{
	struct series *s = series_of(&counters, queue);
	size_t bucket = 0;

	duration = CLAMP(duration, 0, DURATION_MAX);
	while (bucket < G_N_ELEMENTS(bounds) && duration > bounds[bucket])
		bucket++;
	s->outcomes[outcome]++;
	s->buckets[bucket]++;
	s->duration += duration;
}

void
counters_free(void)
{
	ledger_clear(&counters);
}

static void
end_in_seconds(GString *out, int64_t ms)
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
	end_in_seconds(out, s->oldest);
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

		if (i < G_N_ELEMENTS(bounds))
			g_ascii_formatd(bound, sizeof(bound), "%g", (double)bounds[i] / SECOND);
		count += s->buckets[i];
		metric_begin(out, DURATIONS "_bucket", "queue", queue);
		g_string_append_printf(out, ",le=\"%s\"} %" PRId64 "\n", bound, count);
	}
	metric_begin(out, DURATIONS "_sum", "queue", queue);
	end_in_seconds(out, s->duration);
	metric_begin(out, DURATIONS "_count", "queue", queue);
	g_string_append_printf(out, "} %" PRId64 "\n", count);
}

struct family {
	const char *name, *type, *help;
	void (*write)(GString *out, const char *name, const char *queue, const struct series *s);
};

static const struct family stored[] = {
	{ "jobs", "gauge", "Jobs in the store, by queue and state.", write_jobs },
	{ "oldest_waiting_age_seconds", "gauge",
	    "How long a queue's oldest waiting job has been due.", write_oldest },
	{ "queue_paused", "gauge", "Whether a queue is paused.", write_paused },
	{ 0 },
};

static const struct family counted[] = {
	{ "attempts_total", "counter", "Attempts that this supervisor ended, by outcome.",
	    write_outcomes },
	{ DURATIONS, "histogram", "How long those attempts ran.", write_durations },
	{ 0 },
};

static void
write_families(GString *out, const struct family *f, const struct ledger *l)
{
	for (; l->queues && f->name; f++) {
		metric_heading(out, f->name, f->type, f->help);
		for (GTreeNode *n = g_tree_node_first(l->queues); n; n = g_tree_node_next(n))
			f->write(out, f->name, g_tree_node_key(n), g_tree_node_value(n));
	}
}

static int64_t
oldest_wait(struct db *db, const struct lane *lane, int *lookups)
{
	int64_t age = 0, priority = INT64_MIN;

	for (int i = 0; i < PRIORITIES_MAX && *lookups < LOOKUPS_MAX; i++) {
		const json_t *first = lane_first(db, lane, priority);

		*lookups += 1;
		if (!first)
			break;
		age = MAX(age, db->now - get_int(first, "since", db->now));
		priority = get_int(first, "priority", 0) + 1;
	}
	return age;
}

static json_t *
read_depths(struct db *db, const json_t *args, GError **err)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(json_t) queues = db_rows(db, "queues", NULL);
	const GArray *tally = tally_read(db);
	struct ledger depths = { 0 };
	int lookups = 0;
	json_t *queue;
	size_t i;

	for (i = 0; i < tally->len; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);
		struct series *s = series_of(&depths, t->lane.queue);
		int64_t age = t->jobs[JOB_WAITING] > 0 ? oldest_wait(db, &t->lane, &lookups) : 0;

		for (int state = 0; state < JOB_STATES; state++)
			s->jobs[state] += t->jobs[state];
		s->oldest = MAX(s->oldest, age);
	}
	json_array_foreach (queues, i, queue) {
		if (get_int(queue, "paused", 0))
			series_of(&depths, get_str(queue, "queue"))->paused = true;
	}
	write_families(out, stored, &depths);
	ledger_clear(&depths);
	return value_bytes(out->str, out->len);
}

static void
answer(void *asker, json_t *result, const char *trouble, const GError *error)
{
	g_autofree struct scrape *scrape = asker;
	g_autoptr(json_t) depths = result;
	g_autoptr(GString) out = g_string_new(json_string_value(depths));

	write_families(out, counted, &counters);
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
	static const struct inquiry_type type = { read_depths, answer };
	struct scrape *scrape = g_new(struct scrape, 1);

	*scrape = (struct scrape){ done, arg };
	inquire(&type, NULL, scrape);
}
