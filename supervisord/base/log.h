/* The supervisor's own log, on standard error.  Any thread may write; users' text is escaped. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

void log_debug(const char *fmt, ...) G_GNUC_PRINTF(1, 2); /* only with log_level = debug */
void log_info(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
void log_warn(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
void log_error(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

/* size and files say how the file is rotated. */
void log_configure(bool debug, int64_t size, int files);

/*
 * Points standard output and error at the directory's log file.  Call it before any thread starts.
 */
void log_to_file(const char *dir);

/* Rotates that file if others have filled it, and makes a new one if it was moved. */
bool log_reopen(void);

/* Copies warnings and errors to whoever waits for the start, until log_report_ready(). */
void log_report_to(int fd);
void log_report_ready(void);
