/* Drops root's privileges. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * If we are root and another user owns the directory, becomes that user, with their groups, HOME,
 * USER and LOGNAME.  Call it before acting on files that the owner could have written.
 */
bool become_owner_of(const char *dir, GError **err);
