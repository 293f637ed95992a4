/* Removing the files in output/ whose jobs have been deleted. */
#pragma once

#include "supervisord/store/store.h"

/* Removes the files of deleted jobs, then answers req if there is one.  Takes both. */
void output_files_remove(GArray *attempts, struct request *req, json_t *answer);

/* Looks for files whose jobs another host has deleted. */
void output_files_remove_orphans(void);
