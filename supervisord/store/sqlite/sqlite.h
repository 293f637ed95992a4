/* The backend for one host, which keeps the store in a SQLite file. */
#pragma once

#include "supervisord/store/backend.h"

extern const struct backend sqlite_backend;
