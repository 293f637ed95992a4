/* Chooses the time zone of a schedule. */
#pragma once

#include <glib.h>

/* Returns a copy of the given name, or if that is NULL, the name of this host's zone. */
char *schedule_zone(const char *given, GError **err);
