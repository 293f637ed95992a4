/* The params of an HTTP job, which are its body unless it has another or takes none. */
#pragma once

#include "lib/base/value.h"

/* Returns why the job's params will not be sent, or NULL if they will be or it has none. */
const char *params_unsent_reason(const json_t *spec);

/* Turns the params of a job.run message into its body, where they are to be that. */
void params_to_body(json_t *message);
