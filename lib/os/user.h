/* Whoever owns the directory decides what runs, so root must not serve it as root. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* If we are root and the directory is another user's, becomes that user, HOME and all. */
bool become_owner_of(const char *dir, GError **err);
