/* The syntax inside Supervisor's values: expansions, lists of variables, and commands. */
#pragma once

#include "lib/base/value.h"

/* What %(NAME)s stands for. */
struct expansions {
	json_t *names;	   /* strings and integers */
	json_t *inherited; /* if not NULL, gets each name that was taken from our own environment */
	bool many;	   /* %(process_num) differs between processes, so it becomes a mark */
};

/*
 * A mark is one byte, whose value is the number of digits that the process's number is padded to.
 * Values cannot hold such bytes themselves, since control characters are refused.
 */
#define PROCESS_NUM_MARKS "\1\2\3\4\5\6\7"

/* Errors quote no value, since it may be a secret. */
char *supervisor_expand(const char *text, const struct expansions *with, GError **err);

/* Adds A="1",B=2 to the map. */
bool supervisor_read_environment(const char *text, json_t *vars, GError **err);

/* Splits a command as Python's shlex.split() does.  No shell is involved. */
char **supervisor_split_command(const char *text, GError **err);

/* Appends what /bin/sh reads as this word.  A mark becomes first_number + $DROVER_INSTANCE. */
void supervisor_append_word(GString *command, const char *word, int64_t first_number);
