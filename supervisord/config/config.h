/* The settings in force: flags over the environment over the file over the defaults. */
#pragma once

#include <netdb.h>

#include "lib/base/value.h"

struct config {
	json_t *settings;
	json_t *pools; /* {NAME: its settings, with all defaults}; empty with no-worker */
	json_t *tasks;
	gid_t socket_group; /* NO_GROUP if there is none */
};

#define NO_GROUP ((gid_t)-1)

bool config_load(struct config *config, const char *dir, const json_t *flags, GError **err);
void config_clear(struct config *config);

/* A group by name or number, or NO_GROUP. */
gid_t config_group(const char *name);

/* Where metrics-listen points, for freeaddrinfo().  No name server is asked. */
struct addrinfo *config_address(const char *text, GError **err);
