/* Writes a crontab's lines as sections of drover.conf. */
#pragma once

#include "lib/base/value.h"

/*
 * entries are from crontab_parse().  source tells their names from those of another crontab.  A
 * line for own_user, the supervisor's, gets no "user".
 */
char *crontab_to_sections(const json_t *entries, const char *source, const char *own_user);
