/* Asks the kernel who is at the other end of a connection. */
#pragma once

#include "supervisord/base/request.h"

/* Sets uid, pid, login_uid and user. */
void identify_peer(int fd, struct peer *peer);
void identities_free(void);
