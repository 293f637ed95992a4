/* What the launcher may run: those sections of its file that name a user. */
#pragma once

#include "lib/base/value.h"

/* Returns {KIND: {NAME: its keys}}.  It opens no file that anyone but root could have written. */
json_t *sections_read(const char *path, GError **err);

/* These carry the last good sections across an exec, in case the file has gone bad since. */
void sections_save(int fd, const json_t *sections);
json_t *sections_load(int fd); /* NULL if none were saved */
