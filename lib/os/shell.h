/* Commands for /bin/sh -c. */
#pragma once

#include <stdbool.h>

/* Whether this is NAME=VALUE, with a name that a shell variable can have. */
bool shell_is_assignment(const char *word);

/*
 * Returns the command with "exec" put before its last program, so that the program takes over the
 * shell's pid and gets its signals.  A command that may need the shell to stay, such as a pipeline
 * or one that sets a trap, is returned unchanged.
 */
char *shell_with_exec(const char *command);
