/* How many more jobs a worker may be given now. */
#pragma once

#include "supervisord/dispatch/workers.h"

int worker_free_slots(const struct worker *w);
