/* Files of NAME=VALUE lines, as dotenv, Docker and systemd read them.  Nothing is expanded. */
#pragma once

#include "lib/base/value.h"

/* Adds the file's variables to the map.  Errors name the line, and never quote a value. */
bool envfile_read(const char *path, json_t *vars, GError **err);
