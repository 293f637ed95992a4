/* What a worker from the network may offer, and which attempts are its own. */
#pragma once

#include "supervisord/base/token.h"

/* Checks a hello.  One that names no queue is given the token's. */
bool remote_hello_check(const struct token *t, json_t *hello, GError **err);

/* Whether a worker with this token holds the attempt that "id" and "attempt" name. */
bool token_holds_attempt(const struct token *t, const json_t *args);
