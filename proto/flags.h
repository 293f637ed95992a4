/* The command lines of the two daemons, which take options and nothing else. */
#pragma once

#include "proto/field.h"

/* Reads the words into map.  After an error, it holds those that came before. */
bool flags_parse(field_tables tables, char **words, json_t *map, GError **err);

/* Prints a line of help for each option. */
void flags_help(field_tables tables);
