/*
 * "droverctl web": links to the dashboard, and the loopback port that it opens when the settings
 * have no http_listen.  A file keeps that port through reloads, restarts and crashes.
 */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/config/config.h"

/*
 * Like services_prepare(), after adding that port to the gateway.  A port that is lost is given up.
 */
bool web_prepare_services(struct config *config, GError **err);

/* For a configuration that is only compared with the one in force. */
void web_add_port(struct config *config);

void web_forget_port(void);

method_fn supervisor_web;
