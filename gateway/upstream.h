/*
 * A connection to the supervisor on behalf of one remote client.  Its first request is always
 * "auth", which leaves it with the token's rights and no others.
 */
#pragma once

#include <event2/bufferevent.h>

#include "lib/base/value.h"

struct upstream;

/* Gets a result or an error, and may free the upstream. */
typedef void upstream_fn(const json_t *result, const GError *error, void *arg);

/* Takes over credentials, the keys of "auth".  done is called later, never from here. */
struct upstream *upstream_open(
    json_t *credentials, const char *address, upstream_fn *done, void *arg);
void upstream_free(struct upstream *u);

/* One at a time, once the token has been accepted. */
void upstream_call(struct upstream *u, const char *method, const json_t *args, upstream_fn *done);

/* Frees the upstream, and returns its connection. */
struct bufferevent *upstream_detach(struct upstream *u);
