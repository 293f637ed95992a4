/* The keeper's connection to the supervisor, and the socket on which a later one finds it. */
#pragma once

#include "proto/wire.h"

/* Whether standard input is a listening socket, as it is when the supervisor starts us. */
bool link_is_socket(void);

/* Takes over that socket, on which the supervisor's connection is waiting already. */
void link_open(void);

/* These are -1 while there is none. */
int link_fd(void);
int link_listening_fd(void);

/* A new connection replaces the old, since a directory has one supervisor at a time. */
void link_accept(void);

/* Binds the socket again if it was deleted. */
void link_check_socket(void);

/* Returns false if no message has come. */
bool link_receive(struct message *msg);

/*
 * Sends keeper.run if it has changed, and keeps the socket in place.  Returns when to call again.
 */
int64_t link_tick(void);

/*
 * Whether another keeper has our socket's name, as after run/ was deleted.  We are then unwanted.
 */
bool link_was_replaced(void);

/* Whether no supervisor is connected, and none can be, because the directory is gone. */
bool link_is_abandoned(void);
