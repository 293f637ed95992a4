/* Reading a supervisord.conf, and the files that it includes, as Supervisor 4 does. */
#pragma once

#include "lib/base/value.h"

/*
 * Takes the lines of the file at path, which may be "-".  Returns a list of {name, keys} in the
 * order in which they start, or NULL at the first error.  What is not carried over is added to
 * warnings, as the keys of that map.
 */
json_t *supervisor_conf_read(const char *path, char *const *lines, json_t *warnings, GError **err);
