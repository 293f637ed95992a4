/* Finds the files that a line "include = GLOB" names. */
#pragma once

#include <glib.h>

/*
 * Returns the regular files that match, sorted by name.  A relative pattern starts at base.  One
 * with a wildcard may match nothing.  A directory that cannot be searched is an error, since what
 * its files define would otherwise be removed.
 */
GPtrArray *include_find(const char *pattern, const char *base, GError **err);

/* The directory that holds all that the pattern could match. */
char *include_directory(const char *pattern, const char *base);
