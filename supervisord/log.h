/* The supervisor's own log, on standard error.  Any thread may write; users' text is escaped. */
#pragma once

#include <glib.h>

void log_info(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
void log_warn(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
