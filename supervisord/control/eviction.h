/*
 * Chooses the client to close when descriptors or memory for buffers run short.  For that it keeps
 * all open connections in the order of their last activity.
 */
#pragma once

#include "supervisord/control/connection_state.h"

void eviction_add(struct connection *c);
void eviction_remove(struct connection *c);
const GList *eviction_all(void);

void eviction_note_activity(struct connection *c);
void eviction_note_request(struct connection *c);
void eviction_note_buffered(struct connection *c, size_t bytes);

/* Each returns NULL if there is none.  The caller closes the connection. */
struct connection *eviction_longest_idle(void);
struct connection *eviction_for_descriptor(void);
struct connection *eviction_for_memory(void); /* also NULL while all buffers are within the limit */
