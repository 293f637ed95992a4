/* The supervisor's side of the launcher, which runs the sections that name a user. */
#pragma once

#include "supervisord/config/config.h"

/*
 * If we are root, becomes this user or, if it is NULL, the owner of the directory.  First it forks
 * a process that keeps root and does nothing, until users_start() makes it the launcher or lets it
 * go.
 */
bool users_leave_root(const char *user, bool only_checking, GError **err);

/* Whether the settings' users can be served.  It blocks, and may run on any thread. */
bool users_check_settings(const struct config *config, const char *dir, GError **err);

/* Call it once the directory is ours. */
bool users_start(const struct config *config, GError **err);
