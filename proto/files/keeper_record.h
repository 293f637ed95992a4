/*
 * A keeper's note, in DIR/run, of what it runs.  If the keeper, its worker and the supervisor all
 * die at once, the next supervisor finds the job's processes by it.  It is never flushed: what
 * loses it ends the processes too.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define KEEPER_NAME "drover-keeper"
#define RECORD_PERIOD_MS 1000 /* how often it is written while a job runs */

struct record {
	pid_t session; /* the keeper's pid */
	int64_t start; /* the keeper's, as in struct proc */
	int64_t seen;  /* when the keeper last wrote, on the same clock */
	int64_t job, attempt;
};

int record_create(const char *dir, pid_t keeper); /* a descriptor, or -1 */
bool record_write(int fd, const struct record *r);
void record_remove(const char *dir, pid_t keeper);

/*
 * All of them, as struct record, or NULL if they cannot be read just now.  One that is torn, or
 * from another boot, has only its session set.
 */
GArray *record_list(const char *dir);
