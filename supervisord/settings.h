/* Loading the settings, with all of their checks. */
#pragma once

#include "supervisord/config/config.h"

/* It may block, so it is for the start, before there is a loop. */
bool settings_load(struct config *config, const char *dir, const json_t *flags, GError **err);

/* Gets the settings or an error, on the loop.  It takes them over by leaving *config zeroed. */
typedef void settings_fn(struct config *config, const GError *error, void *arg);

/* The same on another thread, so that a file system that hangs cannot stop the loop. */
void settings_load_async(const json_t *flags, settings_fn *done, void *arg);
