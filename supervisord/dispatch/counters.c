#include "supervisord/dispatch/counters.h"

#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/base/thread.h"

#define LABEL_BUDGET (64 << 10)
#define LABEL_COST(queue) (80 + 2 * strlen(queue))
#define OTHER_QUEUES "(other)"

const int64_t duration_bounds[DURATION_BOUNDS] = { 10, 50, 100, 500, SECOND, 5 * SECOND,
	15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR };

static struct series_table counters;

static int
by_name(const void *a, const void *b, void *unused)
{
	return strcmp(a, b);
}

struct series *
series_of(struct series_table *table, const char *queue)
{
	if (!table->queues)
		table->queues = g_tree_new_full(by_name, NULL, g_free, g_free);
	if (g_str_has_prefix(queue, SMOKE_QUEUE_PREFIX))
		queue = SMOKE_QUEUE_PREFIX "*";

	struct series *s = g_tree_lookup(table->queues, queue);

	if (!s && table->label_bytes > LABEL_BUDGET)
		s = g_tree_lookup(table->queues, queue = OTHER_QUEUES);
	if (!s) {
		s = g_new0(struct series, 1);
		g_tree_insert(table->queues, g_strdup(queue), s);
		table->label_bytes += LABEL_COST(queue);
	}
	return s;
}

void
series_table_clear(struct series_table *table)
{
	g_clear_pointer(&table->queues, g_tree_unref);
	table->label_bytes = 0;
}

void
counters_add(const char *queue, enum outcome outcome, int64_t duration)
{
	struct series *s = series_of(&counters, queue);
	size_t bucket = 0;

	duration = CLAMP(duration, 0, DURATION_MAX);
	while (bucket < DURATION_BOUNDS && duration > duration_bounds[bucket])
		bucket++;
	s->outcomes[outcome]++;
	s->buckets[bucket]++;
	s->duration += duration;
}

void
counters_free(void)
{
	series_table_clear(&counters);
}

const struct series_table *
counters_all(void)
{
	ASSERT_LOOP_THREAD();
	return &counters;
}
