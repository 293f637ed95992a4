/* Signals by name. */
#pragma once

#include <glib.h>

/* Reads TERM, sigterm or 15.  Returns 0, with an error, if there is no such signal. */
int signal_by_name(const char *name, GError **err);
