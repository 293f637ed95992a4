/* The table of commands.  main() passes it down, so that no other file depends on all of them. */
#pragma once

#include "ctl/common/command.h"

/* In the order in which help lists them, and ending with NULL. */
extern const struct command *const all_commands[];
