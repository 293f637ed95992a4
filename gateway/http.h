/*
 * http_listen.  Every request goes one way: the supervisor judges its token, then it is routed and
 * its body is parsed, then the supervisor judges and runs the call.  So no route can forget the
 * check, and a stranger's body is never parsed.
 */
#pragma once

void http_start(int listening_fd);
void http_stop(void);
