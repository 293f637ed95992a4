/*
 * A log file that is renamed to PATH.1, PATH.2 and so on as it fills.  If someone else moves or
 * removes the file, the next write makes a new one.
 *
 * Several processes may write one log.  Those that have a max_size lock the file from the check of
 * its size to the end of the write, so as not to overfill it, or add to one that was just renamed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rotating_log {
	const char *path;
	int64_t max_size; /* in bytes; 0 to never rotate */
	int max_files;	  /* how many old files are kept */
	int fd;		  /* start it at -1 */
	bool is_private;  /* only its owner may read it, and a folder that is gone stays gone */

	bool has_given_up; /* on the lock, at the last write */
};

/* Makes fd the file that has the log's name now, creating it and its folders if need be. */
bool rotating_log_open(struct rotating_log *log);

/*
 * Appends whole lines, all to one file.  Returns how many bytes it wrote; if not all, sets errno.
 */
size_t rotating_log_write(struct rotating_log *log, const char *lines, size_t length);

void rotating_log_close(struct rotating_log *log);
