/*
 * The file run/started, which lists jobs that were claimed ahead and then sent to a worker.  A job
 * is added before it is sent, so after a crash one that is missing surely never began.  The file is
 * not flushed, and counts only until the machine restarts.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Reads what the last supervisor left. */
void start_note_open(const char *dir);
void start_note_close(void);

/* Whether the last supervisor had sent this job, which the store has as claimed ahead. */
enum start {
	START_NEVER,
	START_HAPPENED,
	START_UNKNOWN
};

enum start start_note_find(int64_t job);

/* Whether the file is missing or long, so that it should be replaced before more is added. */
bool start_note_is_due(void);

/* These take arrays of ids.  If adding fails, the jobs must not be sent. */
void start_note_replace(const GArray *jobs);
bool start_note_add(const GArray *jobs);
