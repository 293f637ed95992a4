/* The methods for tokens, sessions and webhooks. */
#pragma once

#include "supervisord/base/request.h"

method_fn method_auth, method_hook, method_session_open;
method_fn method_token_create, method_token_list, method_token_revoke;
