/* Answers a request from files.  They may be at a user's path, so they are read off the loop. */
#pragma once

#include "supervisord/base/request.h"

typedef json_t *file_reader(const char *path, const json_t *args, GError **err);

void answer_from_files(struct request *req, file_reader *read, const char *path);
