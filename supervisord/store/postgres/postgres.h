/* The backend that hosts can share, which keeps the store in PostgreSQL. */
#pragma once

#include "supervisord/store/backend.h"

extern const struct backend postgres_backend;

/* Loads libpq, and checks that it can parse the URL. */
bool postgres_check_url(const char *url, GError **err);
