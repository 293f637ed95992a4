/* The environment of a job, which inherits almost nothing. */
#pragma once

#include "lib/base/value.h"

/* Returns PATH, HOME, USER and LOGNAME, and our own LANG and TZ. */
json_t *clean_environment(const char *user, const char *home);

/* Returns the variables as execve(2) takes them. */
char **environment_to_list(json_t *vars);
