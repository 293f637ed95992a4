/*
 * The clients that stay connected through a restart.  The old program adds them to a list and saves
 * it in a file in memory, which the new program inherits and loads.
 */
#pragma once

#include <glib.h>

struct handover_client {
	int fd;
	GString *unparsed; /* bytes received and not yet served */
	GString *unsent;   /* bytes of replies that the socket has not yet taken */
};

/* Copies the bytes. */
void handover_add(int fd, const void *in, size_t in_len, const void *out, size_t out_len);

/* The list, of struct handover_client. */
const GList *handover_clients(void);

/* Empties the list, and closes no descriptor. */
void handover_clear(void);

/* Returns the file, having marked the clients' descriptors to stay open across exec; or -1. */
int handover_save(void);

/* Fills the list from the file, and closes the file. */
void handover_load(int file);
