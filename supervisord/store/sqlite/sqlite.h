#pragma once

#include "supervisord/store/backend.h"

void sqlite_admit(struct db *db, struct new_job **entries, size_t n);
