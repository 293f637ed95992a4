/* Asks the kernel who is at the other end of a connection. */
#pragma once

#include "supervisord/base/request.h"

/* Sets uid, pid and login_uid. */
void identify_peer(int fd, struct peer *peer);

/* Returns NULL while the name is being looked up, after which on_known is called. */
const char *identity_user_name(uid_t uid, void (*on_known)(void));
void identities_free(void);
