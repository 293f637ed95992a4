/* How many more jobs a worker may be given just now. */
#pragma once

#include "supervisord/dispatch/workers.h"

/* False while it is draining, or its lease is about to run out. */
bool worker_takes_jobs(const struct worker *w);

int worker_free_slots(const struct worker *w, enum slot_kind kind);
