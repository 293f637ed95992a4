/*
 * The settings.  Flags override the environment, which overrides the file, which overrides the
 * defaults.  They are merged and checked as a map, and then read into these structs once.
 * proto/settings.c says what each one means.  Durations are in milliseconds.
 */
#pragma once

#include <netdb.h>

#include "supervisord/config/section.h"

/* When a process that has ended is started again. */
struct restart_policy {
	int64_t delay, delay_max;
	int64_t stable_after; /* a run this long resets the count of crashes */
	int64_t max_crashes;  /* in a row; 0 for no limit */
};

struct pool_config {
	char *name;
	int workers;

	/* What a worker is started with.  A change to any of these replaces the pool's workers. */
	char *command; /* NULL for drover-workerd */
	char *cwd, *env_file, *user;
	int concurrency;
	char **queues; /* empty for all */
	bool allow_shell_jobs, has_nice;
	int nice;

	int64_t heartbeat_timeout; /* 0 for a program that is watched by its pid alone */
	int64_t max_rss;	   /* bytes; 0 for no limit */
	struct restart_policy restart;
};

/* A string that is not set is NULL. */
struct config {
	json_t *shown; /* the merged map, which `status` shows; it owns the strings below */

	struct config_file *parsed; /* every section as it was written, and the warnings */

	const char *file;     /* the main one, if it exists */
	const char *database; /* NULL for SQLite */
	const char *host_name, *on_failure, *metrics_listen, *http_listen, *rpc_listen;
	int64_t lease, drain, kill_grace;
	int64_t default_timeout, retention; /* 0 for none */
	gid_t socket_group;		    /* NO_GROUP if there is none */
	bool no_worker;
	bool names_users; /* some section has a user */
	bool debug;	  /* log_level */
	int64_t log_size; /* 0 to never rotate */
	int log_files;

	/* The default pool's, which have a value even if no-worker leaves that pool out. */
	int64_t concurrency, max_crashes, heartbeat_timeout;

	GPtrArray *services;	 /* of struct service_config */
	GPtrArray *pools;	 /* of struct pool_config; empty with no-worker */
	json_t *webhook_secrets; /* by task */
	json_t *tasks;		 /* {NAME: its command, and the spec that its jobs start from} */
};

#define NO_GROUP ((gid_t) - 1)

/* The settings in force.  They are for the loop's thread, where a reload replaces them. */
extern struct config current_config;

/* The main file, which need not exist. */
char *config_path(const char *dir, const json_t *flags);

/* Checks all but the database's URL, which only the store can do.  It may block on any file. */
bool config_load(struct config *config, const char *dir, const json_t *flags, GError **err);
void config_log_reading(const struct config *config); /* its files, and its warnings */
void config_clear(struct config *config);

/* Puts its file and line before an error about a setting, if a file set it.  Returns false. */
bool config_blame(const struct config *config, const char *key, GError **err);

/*
 * Gives the settings that a reload cannot change their running values in fresh.  Returns a list of
 * the names of those that differed.
 */
json_t *config_keep_fixed(struct config *fresh, const struct config *running);

/* Where metrics-listen points, for freeaddrinfo().  No name server is asked. */
struct addrinfo *config_address(const char *text, GError **err);

/* Returns NULL if there is none.  The gateway is a service too, but has no section. */
struct service_config *config_find_service(const struct config *config, const char *name);
