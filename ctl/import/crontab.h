/* Reading a crontab as cron does. */
#pragma once

#include "lib/base/value.h"

/*
 * Takes the lines from text_read_lines() or text_split_lines(), and the file's name for errors.
 * Returns an array with a map for each command, under the keys of schedule.import, or NULL at the
 * first bad line.  What will not work as it did under cron is added to warnings, as strings.
 */
json_t *crontab_parse(
    const char *name, char *const *lines, bool system_format, json_t *warnings, GError **err);
