/*
 * rpc_listen: the msgpack protocol for remote clients and workers.  The gateway reads only the
 * first message, which must be "auth".  Once the supervisor has accepted the token, bytes are
 * copied both ways, and the supervisor judges each request.
 */
#pragma once

void relay_start(int listening_fd);
void relay_stop(void);
