/* Putting the settings into effect: at the start, and again at each reload. */
#pragma once

#include "supervisord/config/config.h"
#include "supervisord/dispatch/queue.h"

/* The queue's part of the settings.  It borrows from config. */
struct queue_config queue_config(const struct config *config);

/* Sets who may reach the socket, and opens or moves the metrics port. */
bool apply_listen_settings(const struct config *config, GError **err);

/* The request is NULL for SIGHUP. */
method_fn supervisor_reload;
