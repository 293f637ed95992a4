/* http_listen and rpc_listen, which stand for a service that runs drover-gateway. */
#pragma once

#include "proto/token.h"
#include "supervisord/config/section.h"

/* On an error, *key is the setting at fault. */
bool gateway_settings_check(const json_t *settings, const char **key, GError **err);

/* Adds that service, if there is something to listen on.  http_listen may be NULL. */
bool gateway_service_add(GPtrArray *services, const json_t *settings, const char *http_listen,
    const char *dir, GError **err);

/* Reads each task's webhook_secret_file.  Returns {TASK: its secret}. */
json_t *config_read_webhook_secrets(const struct config_file *file, GError **err);
