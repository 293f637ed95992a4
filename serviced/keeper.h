/* The state that the parts of a service's keeper share.  main.c has the design. */
#pragma once

#include "proto/launch.h"
#include "proto/service_link.h"

#define NEVER INT64_MAX

struct keeper {
	const char *dir, *name;
	int instance;
	struct service_config *config; /* NULL until it is defined */
	char *config_error;	       /* why the last definition was refused */
	GHashTable *sockets;	       /* those of "listen" */
	struct run_state run;
	struct cgroup *cgroup;	   /* while a run with limits lasts */
	struct launched *launched; /* while a run of another user lasts; it is then not our child */
	bool run_changed;	   /* since the supervisor was last told */
};

extern struct keeper keeper;

/* Replaces the settings, unless the new ones cannot be read. */
void keeper_define(const json_t *section);

/* Records why the run failed.  The first reason stands. */
void keeper_set_error(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

/* The value of SERVICE_MARKER.  It is the same for every run of this instance. */
char *keeper_marker(void);
