/*
 * The sockets of "listen".  The supervisor holds each while its service is wanted, so that no
 * connection is refused between two runs.  The keepers hold them too, and hand them to the next
 * supervisor.
 */
#pragma once

#include "proto/service.h"

extern GHashTable *held_sockets; /* a socket table; see proto/service_link.h */

/* Binds those of the service's addresses that are not held yet. */
bool sockets_bind(const struct service_config *config, GError **err);

/* The same for a dry run, which skips paths, since binding one makes a file. */
bool sockets_bind_ports(const struct service_config *config, GError **err);

/* The same, and returns a table of just those, with the descriptors borrowed; or NULL. */
GHashTable *sockets_of(const struct service_config *config, GError **err);

/* Closes those whose address is not in the set. */
void sockets_keep_only(GHashTable *addresses);
