/*
 * The syntax of the configuration file: sections, key = value, and comments on whole lines.  A
 * value that ends in a backslash goes on, after one space, if the next line that is not a comment
 * is indented deeper than its key.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct ini_reader {
	/* [kind name]: the kind is in lower case, and the name may be empty. */
	bool (*section)(void *arg, int line, const char *kind, const char *name, GError **err);
	bool (*entry)(void *arg, int line, const char *key, const char *value, GError **err);
};

/* Stops at the first error, and puts the file's name and the line before its message. */
bool ini_read(
    const char *file, char **lines, const struct ini_reader *reader, void *arg, GError **err);
