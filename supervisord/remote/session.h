/*
 * Browsers' sessions, and the links that begin them.
 *
 * A session has two halves.  Its key, which the page keeps, says whose it is and when it ends.  Its
 * cookie is that key's signature.  Neither is of use without the other, which matters because a
 * browser sends a cookie to every port of a host.  Nothing is stored but the secret that signs, so
 * sessions outlast a restart, and a link works while the store is away.
 */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/base/token.h"

/* Returns a code that session.open takes once, for a session in this local client's name. */
char *session_new_code(const struct peer *peer, enum role role);
bool session_open(struct request *req); /* answers, unless the code is wrong */

/*
 * Returns a new reference to the token that a session stands for, or NULL if it is not good.
 * tokens are the stored ones, by name.
 */
struct token *session_token(const char *key, const char *cookie, GHashTable *tokens);

void sessions_end_all(void);
void sessions_free(void);
