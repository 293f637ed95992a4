/* Reads the worker's settings from its command line and its environment. */
#pragma once

#include <stdbool.h>

#define EXIT_USAGE 2

/* Fills in struct worker.  Returns false if the program should exit, with worker.exit_status. */
bool options_read(char **argv);
