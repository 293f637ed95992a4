/* Who a client is, by the kernel's word. */
#pragma once

#include "supervisord/base/request.h"

/* Sets uid, pid, login_uid and user. */
void identify(int fd, struct peer *peer);
void identities_free(void);
