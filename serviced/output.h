/* Copies the service's output to its log, a line at a time, with the time, instance and stream. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define STREAMS 2

/* Opens the log that keeper.config names, in place of any earlier one. */
bool output_open_log(GError **err);

/* Makes the pipes.  The caller gives their writing ends to the service, and closes them. */
bool output_open_pipes(int writing_ends[STREAMS], GError **err);

int output_fd(int stream); /* -1 once it is closed */
void output_read(int stream);

/* Logs a line that has waited too long for its end.  Returns when to call this again. */
int64_t output_tick(void);

/* Adds a line of the keeper's own. */
void output_note(const char *text);

/* Logs what is left in the pipes, and returns the last lines that the service wrote. */
char *output_finish(void);
