/* Reading --options from argv, for every program.  Options are rows of field tables. */
#pragma once

#include "proto/field.h"

/* The options that a command line may hold, and how strictly they are read. */
struct flag_syntax {
	field_tables tables;
	const char *advice; /* ends the error for an unknown option, as in "see --help" */

	/* If set, "--" and known --options are never values: "--queue --json" lacks its value. */
	bool detect_missing_value;
};

/* One option, as it was read from a command line. */
struct flag {
	const struct field *field;
	const char *value; /* borrowed from argv; NULL if none was given */
};

/* Looks up a word such as "--name", "--name=value" or "-n".  The error suggests a similar name. */
const struct field *flag_find(const struct flag_syntax *syntax, const char *word, GError **err);

/* Reads the option at **words with its value, and leaves *words at the last word that it used. */
bool flag_read(const struct flag_syntax *syntax, char ***words, struct flag *flag, GError **err);

/*
 * Reads a daemon's command line, which holds nothing but options, into map.  After an error, map
 * holds the options that came before it.
 */
bool flags_parse(field_tables tables, char **words, json_t *map, GError **err);

/* Prints a line of help for each option. */
void flags_help(field_tables tables);
