#include <glib.h>
#include <string.h>

#include "supervisord/store/lane.h"

bool
lane_equal(const struct lane *a, const struct lane *b)
{
	return strcmp(a->need, b->need) == 0 && strcmp(a->queue, b->queue) == 0 &&
	    strcmp(a->host, b->host) == 0;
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
