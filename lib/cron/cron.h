/* Parses cron expressions.  ticks.h says when a parsed one fires. */
#pragma once

#include "lib/cron/ticks.h"

/* Refuses an expression that can never fire in the zone. */
struct cron *cron_parse(const char *expr, const char *zone, GError **err);
void cron_free(struct cron *cron);

typedef struct cron cron_t; /* g_autoptr() needs a single word */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cron_t, cron_free)
