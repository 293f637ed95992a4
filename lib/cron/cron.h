/* Parses cron expressions.  ticks.h says when a parsed one fires. */
#pragma once

#include "lib/cron/ticks.h"

/* Refuses an expression that can never fire in the zone. */
struct cron *cron_parse(const char *expr, const char *zone, GError **err);

/* The same for a schedule, whose name decides which value each A~B stands for. */
struct cron *cron_parse_for(const char *name, const char *expr, const char *zone, GError **err);

/* Delays every tick by one amount, of at most this, that the name decides. */
void cron_set_jitter(struct cron *cron, const char *name, int64_t most);

/* Finds what looks like a space and is none, as in text that was copied from a web page. */
const char *cron_find_no_break_space(const char *text);

void cron_free(struct cron *cron);

typedef struct cron cron_t; /* g_autoptr() needs a single word */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cron_t, cron_free)
