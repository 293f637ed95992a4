/*
 * A keeper record is the file DIR/run/keeper-PID, in which a keeper says which attempt it runs.  If
 * the keeper, its worker and the supervisor all die at once, the next supervisor uses it to find
 * the job's processes.  It is never flushed to disk, because a crash of the machine that loses the
 * file ends those processes too.
 *
 * It is one line, padded with spaces: "SCOPE START WRITTEN_AT JOB ATTEMPT DIR", where SCOPE is
 * proc_scope() and DIR is dir_identity().
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "proto/files/dir.h"

#define KEEPER_NAME "drover-keeper"	      /* a keeper's argv[0] and process name */
#define RETIRED_KEEPER_NAME "drover-leftover" /* of one that holds what --leave-running left */
#define KEEPER_RECORD_PERIOD_MS 1000	      /* how often the record is written while a job runs */

struct keeper_record {
	pid_t session;	    /* the keeper's pid, which is also the id of its session */
	int64_t start;	    /* when the keeper started, as in struct proc */
	int64_t written_at; /* when the keeper last wrote the record, on the same clock */
	int64_t job, attempt;
	struct dir_identity dir; /* only for writing */
};

/* Returns a descriptor for keeper_record_write(), or -1. */
int keeper_record_create(const char *dir, pid_t keeper);
bool keeper_record_write(int fd, const struct keeper_record *r);
void keeper_record_remove(const char *dir, pid_t keeper);

/* Reads that of r->session.  Returns false only if descriptors have run out. */
bool keeper_record_read(const char *dir, struct keeper_record *r);

/*
 * Returns all records as struct keeper_record, or NULL if descriptors have run out.  A record that
 * is incomplete, or is from another boot or directory, has only its session set.
 */
GArray *keeper_record_list(const char *dir);
