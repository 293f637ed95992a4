#include "supervisord/pool/crash_history.h"
#include "lib/base/clock.h"
#include "proto/files/audit_history.h"

static GArray *times; /* by wall_now(), oldest first */

void
crash_history_load(const char *dir)
{
	times = audit_history_crashes(dir);
}

void
crash_history_free(void)
{
	g_clear_pointer(&times, g_array_unref);
}

static void
drop_old_crashes(void)
{
	guint old = 0;

	while (old < times->len && g_array_index(times, int64_t, old) <= wall_now() - DAY)
		old++;
	if (old > 0)
		g_array_remove_range(times, 0, old);
}

void
crash_history_add(void)
{
	int64_t now = wall_now();

	drop_old_crashes();
	g_array_append_val(times, now);
}

int64_t
crash_history_count(void)
{
	drop_old_crashes();
	return times->len;
}
