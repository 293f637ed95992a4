/* The supervisor's own log, on standard error.  Any thread may write; users' text is escaped. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void log_debug(const char *fmt, ...) G_GNUC_PRINTF(1, 2); /* only with log_level = debug */
void log_info(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
void log_warn(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
void log_error(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

void log_set_debug(bool on);

/* Points standard output and error, and so the workers' too, at the directory's log file. */
void log_to_file(const char *dir);

/* Copies warnings and errors to whoever waits for the start, until log_report_ready(). */
void log_report_to(int fd);
void log_report_ready(void);
