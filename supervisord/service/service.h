/*
 * The table of services and their instances.  services.h has the design; this is for the files of
 * service/ alone.
 */
#pragma once

#include "supervisord/pool/process.h"
#include "supervisord/service/keeper.h"

enum instance_end {
	END_NONE,
	END_EXITED, /* it ended well, and is not to be restarted */
	END_FAILED,
};

/* How much of a keeper's latest run has been acted on. */
enum stage {
	STAGE_ENDED,
	STAGE_ASKED,
	STAGE_STARTED,
	STAGE_READY,
	STAGE_CLEANING, /* the run only kills what a dead keeper left */
};

struct service_instance {
	struct service *service;
	int number;
	struct keeper *keeper; /* or NULL */
	enum stage stage;

	/* record.c keeps these for the next supervisor. */
	enum instance_end end;
	char *launch;	   /* the digest of the settings of its last run; NULL before the first */
	int crashes;	   /* in a row; read it with service_instance_crashes() */
	int brief_crashes; /* the same for its health, whatever stable_after forgives */
	char *error;	   /* why its last run failed, or NULL */
	pid_t dead_keeper; /* one whose processes may still exist, or 0 */
	int64_t dead_keeper_start;

	bool replace;	  /* an operator wants it started afresh */
	bool has_run;	  /* so that its next start is a restart, which "after" does not hold up */
	int64_t start_at; /* by steady_now(); the end of its backoff */
	int64_t clean_up_at; /* when to try again, if that failed */
	int64_t last_duration;
	char *last_output;
	char *recorded; /* the text of its record, as last written */
};

enum operator_command {
	AS_CONFIGURED,
	OPERATOR_STARTED,
	OPERATOR_STOPPED,
};

enum service_health {
	HEALTH_UNKNOWN,
	HEALTH_GOOD, /* it is up, or not wanted */
	HEALTH_CRASHING,
	HEALTH_FAILED,
};

struct service {
	char *name;
	const struct service_config *config; /* borrowed; NULL once it has left the file */
	char *launch;			     /* service_launch_digest() of that */
	int64_t stop_timeout;		     /* which outlasts it */
	GPtrArray *after;		     /* of struct service */
	GPtrArray *instances; /* in order; those past config->instances are on their way out */

	enum operator_command command;
	bool
	    autostarted; /* it had autostart at some time in this run, which a reload cannot undo */
	bool needed;	 /* a service that comes after it has yet to stop */

	int64_t failed_starts;	   /* runs that ended before they were ready, or failed for good */
	int last_failed;	   /* the instance of the last of those */
	int64_t restarts, crashes; /* in this run of the supervisor */
	enum service_health reported_health;
};

extern GPtrArray *services; /* by name */

/* Set for good when the supervisor's stop has reached the services. */
extern bool services_stopping;

void service_table_init(void);
void service_table_free(void);

struct service *service_find(const char *name);			    /* NULL if there is none */
struct service *service_find_named(const char *name, GError **err); /* one that a user named */
struct service *service_get(const char *name);			    /* adds it if need be */
struct service_instance *service_get_instance(struct service *s, int number); /* the same */
void service_remove(struct service *s);

/* The path of its log, or "stdout". */
char *service_log_target(const struct service *s);

bool service_is_wanted(const struct service *s);
bool service_instance_is_wanted(const struct service_instance *in);

/* Whether it has a process, or may have. */
bool service_instance_is_busy(const struct service_instance *in);
bool service_instance_is_ready(const struct service_instance *in);

/* Whether it has to be started afresh, on request or because its settings have changed. */
bool service_instance_is_outdated(const struct service_instance *in);

/* Crashes in a row: 0 once it has run for stable_after. */
int service_instance_crashes(const struct service_instance *in);

/* How long a run must last for the crashes before it to say nothing of the service's health. */
int64_t service_healthy_after(const struct service *s);

/* Whether it is wanted, and each instance is ready or has exited well. */
bool service_is_up(const struct service *s);

/* The first service that it comes after and that is not up, or NULL. */
struct service *service_awaited(const struct service *s);
