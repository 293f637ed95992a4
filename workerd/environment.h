/* Builds the environment that a command starts with. */
#pragma once

#include "workerd/job_run.h"

/* dir is the supervisor's directory.  The pointer is kept. */
void environment_init(const char *dir);
void environment_free(void);

const char *environment_directory(void); /* the supervisor's */

const char *environment_home(void);

/*
 * Returns NAME=VALUE strings from four sources, of which a later one wins: the few variables that
 * every job gets, the job's env_file, its env, and the DROVER_ variables that name the attempt.
 */
char **environment_for(const struct job_run *job, GError **err);
