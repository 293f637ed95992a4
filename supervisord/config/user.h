/* Checks the key "user", which several kinds of section have. */
#pragma once

#include "supervisord/config/section.h"

/* The first section that names a user, or NULL. */
const struct section *users_first(const struct config_file *file);

/*
 * Checks that the users exist, and that only root can change what they would run.  A file that
 * names none passes.  It asks the name service.
 */
bool users_check(const struct config_file *file, GError **err);
