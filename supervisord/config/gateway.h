/* http_listen and rpc_listen, which stand for a service that runs drover-gateway. */
#pragma once

#include "supervisord/config/section.h"

#define GATEWAY_SERVICE "drover-gateway"

/* Adds that service, if one of the two is set.  On an error, *bad_key is the setting at fault. */
bool gateway_service_add(GPtrArray *services, const json_t *settings, const char *dir,
    const char **bad_key, GError **err);

/* Reads each task's webhook_secret_file.  Returns {TASK: its secret}. */
json_t *config_read_webhook_secrets(const struct config_file *file, GError **err);
