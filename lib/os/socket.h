/* Listening sockets, Unix sockets with long paths, and passing descriptors. */
#pragma once

#include <glib.h>
#include <netdb.h>
#include <stdbool.h>

/* connect(2) or bind(2) to a Unix socket in a directory, however long the directory's path is. */
int socket_connect_in(int fd, const char *dir, const char *name);
int socket_bind_in(int fd, const char *dir, const char *name);

/*
 * Reads [ADDRESS:]PORT, for freeaddrinfo().  A port alone is on 127.0.0.1, and ":PORT" on every
 * address.  No name server is asked, so the only name that it knows is localhost.
 */
struct addrinfo *socket_address(const char *text, GError **err);

/* Returns the one way to write such an address, as 127.0.0.1:80 or [::1]:80; or NULL. */
char *socket_address_canonical(const char *text);

/*
 * Listens on such an address, or on a Unix socket if the text starts with a slash.  A socket file
 * on which nobody listens is replaced.  Returns a blocking descriptor, or -1 with an error and
 * errno.
 */
int socket_listen(const char *text, GError **err);

#define SOCKET_FDS_MAX 32
#define SOCKET_PACKET_FDS_MAX (SOCKET_FDS_MAX + 3) /* with the standard descriptors */

/* One packet, with copies of some descriptors.  Neither call blocks. */
bool socket_send(int fd, const void *data, size_t length, const int *fds, size_t count);

/* Appends to data, and to fds, an array of int.  Returns as recv(2) does. */
ssize_t socket_receive(int fd, GString *data, GArray *fds);
