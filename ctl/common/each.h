/* submit --each: the items of a list, and the arguments that each of them makes. */
#pragma once

#include "lib/base/value.h"

/* Refuses a job that has no {}, or has one where a shell would read the item as code. */
bool each_check(const json_t *spec, GError **err);

/* Returns the lines of a file or, with by_nul, its NUL-terminated items.  "-" is standard input. */
char **each_read(const char *path, bool by_nul, GError **err);

/* Returns a copy of the spec, with the item in place of every {} in its arguments. */
json_t *each_spec(const json_t *spec, const char *item);
