/* Turns the exit status of a command into the attempt's result, with a hint at a likely cause. */
#pragma once

#include "workerd/child.h"

/* For a command that ended by itself, rather than being stopped by its keeper. */
json_t *child_result(const struct child *c, const struct output *o);
