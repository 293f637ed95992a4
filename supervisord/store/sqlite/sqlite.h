#pragma once

#include "supervisord/store/backend.h"

void sqlite_admit(struct db *db, struct entry **entries, size_t n);
