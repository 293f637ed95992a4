/* The command line and the environment. */
#pragma once

#include <stdbool.h>

#define EXIT_USAGE 2

/* Fills in the worker's settings.  False if the program should end now, with worker.exit_status. */
bool options_read(char **argv);
