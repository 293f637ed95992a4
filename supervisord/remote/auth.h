/*
 * The method "auth", and the connections that it has let in.
 *
 * Design.  The gateway opens a connection for each remote client, and sends "auth" first.  From
 * that moment the peer has no local rights, whatever the answer.  All tokens are kept in memory,
 * and are read again when one is unknown and each second while any is in use.
 *
 * Guarantees.
 * - However many wrong tokens arrive, the store gets ten reads a second and the audit log one line.
 * - A revoked token's connections end at once on the host that revoked it, and within about a
 *   second on the others.  So do those of a token that has expired.
 * - While the store is away, the tokens that were last read go on working.
 */
#pragma once

#include <event2/event.h>

#include "supervisord/base/request.h"

void auth_start(struct event_base *base);
void auth_close(void); /* answers the requests that are waiting */
void auth_free(void);  /* once the store has closed */

void auth_note_revoked(const char *name);
void auth_forget_peer(struct peer *peer); /* it has disconnected */

/* Records a wrong token or signature, and answers the request with "unauthorized". */
void auth_refuse(struct request *req, const char *why);
