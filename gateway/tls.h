/* The certificate, and connections that use it if there is one. */
#pragma once

#include <event2/bufferevent.h>
#include <glib.h>
#include <stdbool.h>

/* For the connections to come.  After a failure the previous certificate stays in use. */
bool tls_load(const char *cert_file, const char *key_file, GError **err);
void tls_free(void);

/* The server's end of a new connection.  It owns fd, which may be -1 and be set later. */
struct bufferevent *tls_or_plain_connection(int fd);
