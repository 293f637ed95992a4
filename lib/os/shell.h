/* Commands for /bin/sh -c. */
#pragma once

/*
 * Returns the command with "exec" put before its last program, so that the program takes over the
 * shell's pid and gets its signals.  A command that may need the shell to stay, such as a pipeline
 * or one that sets a trap, is returned unchanged.
 */
char *shell_with_exec(const char *command);
