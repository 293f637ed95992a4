/* drover.log, which a detached supervisor, its workers and their log writers all append to. */
#pragma once

#include "lib/os/rotating_log.h"

/* The first argument that makes drover-serviced a log writer: see serviced/log_writer.h. */
#define LOG_WRITER_OPTION "--log-writer"

/*
 * Appends whole lines to the file that has the log's name now, after rotating it if it is full.
 * Standard output and error are moved to that file too, for what libraries and children print.
 */
bool log_file_write(struct rotating_log *log, const char *lines, size_t length);

/* Whether standard error is the file at this path. */
bool log_file_is_stderr(const char *path);
