/* Reads the configuration file, and those that it includes.  The syntax is in ini.h. */
#pragma once

#include "supervisord/config/section.h"

extern const struct section_kind supervisor_section;

/*
 * Reads and checks the sections.  Relative paths start in the directory of the file that has them.
 * Every error in a file starts with "FILE:LINE: ".  This blocks, so it is not for the loop.
 */
struct config_file *config_file_read(const char *path, GError **err);

/* The same, but it fails rather than open a file that may_read refuses. */
typedef bool may_read_fn(const char *path, GError **err);
struct config_file *config_file_read_if(const char *path, may_read_fn *may_read, GError **err);

/* The same, when the main file's lines are at hand. */
struct config_file *config_file_parse(const char *path, char **lines, GError **err);

/* Returns {NAME: its keys} for each [task], and for the task of each [schedule]: see schedule.h. */
json_t *config_file_tasks(const struct config_file *file);
