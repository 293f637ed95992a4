/* Tells whether root may believe a file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Fails, naming the culprit, if anyone but root could change what this absolute path holds or leads
 * to.  Every directory on the way counts, on both sides of each symbolic link.  A path that does
 * not exist passes if only root could create it.  So does a part that the caller may not look into.
 */
bool only_root_can_change(const char *path, GError **err);
