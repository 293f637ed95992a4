/* Turns one [program:NAME] of Supervisor into the keys of a [service NAME]. */
#pragma once

#include "ctl/import/supervisor_section.h"

/* What [supervisord] gives every program.  The strings may be NULL. */
struct program_defaults {
	const char *user, *directory, *umask;
	json_t *environment;
};

/*
 * Returns a map of keys to their text, in the order in which to print them.  "env" is a list.
 * Returns NULL, with a warning, if the program has no processes.
 */
json_t *supervisor_program(struct import_section *s, const struct program_defaults *defaults);
