/* Which sections and settings the configuration file may have.  Its syntax is in ini.h. */
#pragma once

#include "lib/base/value.h"

#define DEFAULT_POOL "default"

/*
 * What the lines say, without defaults: {supervisor: {"": {...}}, pool: {NAME: {...}}, task:
 * {NAME: {...}}}.  Relative paths start in the file's directory.
 */
json_t *config_file_parse(const char *path, char **lines, GError **err);
