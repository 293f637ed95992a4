/* Parsing droverctl's command line into a command, its options and its operands. */
#pragma once

#include "ctl/common/ctl.h"

/* The options that every command takes. */
extern const struct field global_fields[];

/* Fills in ctl from the words after the program's name.  On failure it keeps what was read. */
bool command_line_parse(struct ctl *ctl, char **words, GError **err);

/* Returns the field_tables of a command's options, or of all commands' if command is NULL. */
GPtrArray *option_tables(command_table commands, const struct command *command);
