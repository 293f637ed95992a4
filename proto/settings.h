/* The supervisor's settings: flags, DROVER_* variables and the lines of [supervisor]. */
#pragma once

#include "proto/field.h"

enum supervisor_exit {
	EXIT_STOPPED,
	EXIT_CRASHES,
	EXIT_HELD,
	EXIT_PID_FILE,
	EXIT_SETTINGS,
};

extern const struct field host_settings[];	/* for the supervisor as a whole */
extern const struct field pool_settings[];	/* for the default pool; a [pool] may differ */
extern const struct field config_file_fields[]; /* --config, which is not allowed in the file */

/* The tables of all settings that a start or a restart of the supervisor accepts. */
#define SETTINGS host_settings, pool_settings, config_file_fields

extern const struct field restart_fields[];
extern const struct field stop_fields[];

/* Returns the name of the setting's environment variable. */
char *setting_variable(const struct field *f);

/* Adds the DROVER_* variables that map lacks.  Sets *warning if it replaced a bad value. */
bool settings_from_env(json_t *map, char **warning, GError **err);
bool setting_from_env(const struct field *f, json_t *map, char **warning, GError **err);

/* Refuses a password on the command line, where every user could read it. */
bool settings_check_flags(const json_t *flags, GError **err);

/* Makes a list of the queues that were given with commas between them. */
void settings_split_queues(json_t *map);

/* Appends a command-line flag for each setting in map. */
void settings_to_argv(const json_t *map, GPtrArray *argv);

/* A value as it would be typed, with no password. */
char *setting_text(const struct field *f, const json_t *value);

/* A copy with no password. */
json_t *settings_redact(const json_t *map);

/* The cores that this process may run on. */
int64_t default_concurrency(void);
