/* Commands for /bin/sh -c. */
#pragma once

/*
 * Returns the command with "exec" put before its program, so that the program takes over the
 * shell's pid and gets its signals.  A command that needs the shell to stay, such as a pipeline or
 * a list, is returned unchanged.
 */
char *shell_with_exec(const char *command);
