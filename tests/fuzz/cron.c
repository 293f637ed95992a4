/* A cron expression, and its ticks around changes of the clock. */
#include "lib/cron/cron.h"
#include "lib/base/clock.h"
#include "tests/fuzz/fuzz.h"

#define YEAR_2027 (INT64_C(1798761600) * SECOND)

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const zones[] = { "UTC", "Europe/Berlin", "Australia/Lord_Howe",
		"America/Santiago" };
	GError *err = NULL;
	g_autofree char *expr = input_text(data, size);
	guint hash = g_str_hash(expr);
	g_autoptr(cron_t) cron = cron_parse(expr, zones[hash % G_N_ELEMENTS(zones)], &err);

	if (!accepted(cron, &err) || cron->kind == CRON_REBOOT)
		return 0;

	int64_t start = YEAR_2027 + hash % (366 * 24) * HOUR + hash % HOUR, tick = start, steps = 0;

	for (int64_t next; steps < 3 && (next = cron_next(cron, tick)) != CRON_NEVER; steps++) {
		g_assert(next > tick);
		tick = next;
	}
	/* Counting ticks and walking them are written apart, and must agree. */
	g_assert(cron_advance(cron, &start, tick, 100) == steps && start == tick);
	return 0;
}
