/* Putting the settings into effect: at the start, and again at each reload. */
#pragma once

#include "supervisord/config/config.h"
#include "supervisord/dispatch/queue.h"

/* It borrows from config. */
struct queue_config queue_config(const struct config *config);

/* Sets who may reach the socket, and opens or moves the metrics port. */
bool apply_listen_settings(const struct config *config, GError **err);
