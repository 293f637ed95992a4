/* Removing the files in output/ whose jobs have been deleted. */
#pragma once

#include "supervisord/store/store.h"

/* Removes the files of deleted jobs, then answers req if there is one.  Takes both. */
void output_files_remove(GArray *attempts, struct request *req, json_t *answer);

/* Looks for files whose jobs another host has deleted. */
void output_files_remove_orphans(void);

/* The rest is for a store that is not the one that the output belongs to, and for any thread. */

/* The highest id of a job that has output here, or 0. */
int64_t output_files_highest_job(const char *dir);

/* Moves all output to a folder named for its store.  Returns its path, or NULL if there is none. */
char *output_files_set_aside(const char *dir, const char *store_id);
void output_files_bring_back(const char *dir, const char *store_id);

/* Moves the output of attempts that the store does not have.  Returns where to, or NULL. */
char *output_files_set_aside_unknown(struct db *db, const char *dir);
