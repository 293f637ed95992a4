/* A service's settings, and the keys of the requests about services. */
#pragma once

#include <sys/types.h>

#include "proto/field.h"
#include "proto/limits.h"

#define SERVICE_NAME_MAX 64
#define SERVICE_NAME_CHARS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.@:+-"
#define SERVICE_INSTANCES_MAX 1000

enum {
	/* It is part of how the process is started, so a change to it restarts the service. */
	SERVICE_FIELD_RESTARTS = FIELD_FIRST_OWN_FLAG,
};

extern const struct field service_fields[];	   /* the keys of [service NAME] */
extern const struct field service_names_fields[];  /* service.start, .stop and .restart */
extern const struct field service_signal_fields[]; /* service.signal */
extern const struct field service_logs_fields[];   /* service.logs */

enum restart_mode {
	RESTART_ALWAYS,
	RESTART_ON_FAILURE,
	RESTART_NEVER,
};

enum probe_kind {
	PROBE_NONE,
	PROBE_NOTIFY,
	PROBE_HTTP,
	PROBE_TCP,
	PROBE_COMMAND,
};

/* service_fields says what each means.  Durations are in milliseconds. */
struct service_config {
	json_t *section; /* with all defaults; it owns the strings below */
	char *name;

	const char *command, *cwd, *env_file; /* the last two may be NULL */
	const json_t *env;
	const char *user; /* NULL for the supervisor's */
	struct tree_limits limits;
	mode_t umask;
	bool has_nice;
	int nice;
	GPtrArray *listen; /* of addresses and paths */

	int instances;
	bool autostart, essential;
	GPtrArray *after; /* of names */
	enum restart_mode restart;
	bool good_exit[256]; /* by exit code */
	int64_t restart_delay, restart_delay_max, stable_after, max_crashes;

	enum probe_kind probe;
	const char *check;
	int64_t ready_after, start_timeout, check_interval, check_failures;

	int stop_signal;
	int64_t stop_timeout;
	bool stop_group;

	const char *log; /* a path, "stdout", or NULL for the default */
	int64_t log_size;
	int log_files;
};

/*
 * Reads a section whose fields have been checked singly.  On an error, *bad_key is set to the key
 * that is at fault, or to NULL if that is the section as a whole.
 */
struct service_config *service_config_new(
    const char *name, const json_t *section, const char **bad_key, GError **err);
void service_config_free(struct service_config *config);

/*
 * A digest of the settings that a process is started with.  If it changes, the service is started
 * again; so a new setting of that kind must have no default, or an upgrade would restart them all.
 */
char *service_launch_digest(const struct service_config *config);

/* The URL that an instance's HTTP or TCP check connects to, with its number filled in. */
char *service_check_url(const struct service_config *config, int instance);

/* The path of the service's log, or NULL if that is standard output. */
char *service_log_path(const struct service_config *config, const char *dir);
