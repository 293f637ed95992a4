/*
 * http_listen.  Every request but those for the dashboard's files goes one way: the supervisor
 * checks its token or session, then it is routed and its body is parsed, then the supervisor checks
 * and runs the call.  So no route can forget the check, and of a stranger's body only a sign-in's
 * few bytes are parsed.
 */
#pragma once

void http_start(int listening_fd);
void http_stop(void);
