/*
 * What is particular to requests from a browser, which sends its cookies whoever asks it to.
 * supervisord/remote/session.h says what a session is.
 */
#pragma once

#include <event2/http.h>

#include "lib/base/value.h"

/*
 * Refuses a Host that is not ours, since another site's name may be made to lead here; and an
 * Origin that is another site.
 */
bool browser_check_site(struct evhttp_request *req, GError **err);

/* The keys for "auth" from the session's header and cookie, or NULL if there is no header. */
json_t *browser_session(struct evhttp_request *req);

/* Reads the body of a sign-in, {token} or {code}. */
json_t *browser_read_sign_in(struct evhttp_request *req, GError **err);

/* Moves the cookie out of session.open's result, and into the reply's headers. */
void browser_set_cookie(struct evhttp_request *req, json_t *session);
void browser_clear_cookie(struct evhttp_request *req);
