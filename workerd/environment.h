/* The environment that a command starts with. */
#pragma once

#include "lib/base/value.h"

void environment_init(const char *dir);
void environment_free(void);

const char *environment_home(void);

/* The few variables that every job gets, then its env_file, then its env, then its marker. */
char **environment_for(const json_t *job, GError **err);
