/* The clients that live through a restart, with the bytes that were on their way in and out. */
#pragma once

#include <glib.h>

struct spared {
	int fd;
	GString *unparsed, *unsent;
};

GArray *spared_new(void); /* of struct spared; it owns the strings, but closes nothing */
void spared_add(
    GArray *clients, int fd, const void *in, size_t in_len, const void *out, size_t out_len);

/* The two sides of the exec: a file in memory, or -1, and its reading, which closes it. */
int spared_save(const GArray *clients);
void spared_load(GArray *clients, int file);
