/* The built-in task that does nothing, for testing an installation and measuring the queue. */
#pragma once

#include "workerd/attempt.h"

extern const struct kind noop_kind;
