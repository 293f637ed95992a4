/* Time zones by name.  A name means the same on every host; an offset or a path would not. */
#pragma once

#include <glib.h>

GTimeZone *zone_open(const char *name, GError **err);

/* Reads TZ, /etc/localtime or /etc/timezone.  Returns NULL if the host's zone has no name. */
char *zone_of_host(void);
