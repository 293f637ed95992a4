#include <glib.h>
#include <string.h>

#include "supervisord/store/lane.h"

bool
lane_equal(const struct lane *a, const struct lane *b)
{
	return strcmp(a->need, b->need) == 0 && strcmp(a->queue, b->queue) == 0 &&
	    strcmp(a->host, b->host) == 0;
}

guint
lane_hash(const void *key)
{
	const struct lane *lane = key;

	return g_str_hash(lane->queue) * 31 + g_str_hash(lane->need) + g_str_hash(lane->host);
}

gboolean
lanes_are_equal(const void *a, const void *b)
{
	return lane_equal(a, b);
}

struct lane
lane_copy(const struct lane *lane)
{
	return (struct lane){ g_strdup(lane->queue), g_strdup(lane->host), g_strdup(lane->need) };
}

void
lane_clear(struct lane *lane)
{
	g_free((char *)lane->queue);
	g_free((char *)lane->host);
	g_free((char *)lane->need);
}
