/* Binds the directory's socket, and accepts clients while there are descriptors for them. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

/* Replaces whatever socket a crash has left; call it with the pid file held.  -1 on failure. */
int listener_bind(const char *dir, bool for_all, GError **err);

void listener_start(struct event_base *base, int fd);

/* Makes the socket's file again, and puts the new socket in the place of this descriptor. */
bool listener_rebind(const char *dir, int fd, GError **err);
void listener_stop(void); /* leaves the socket open, so that clients queue */
