/* What describes a command, and how one is looked up.  The table itself is in ctl/commands.c. */
#pragma once

#include "proto/field.h"

#define ANY_NUMBER INT_MAX /* as max_operands */

struct ctl;

/* The heading under which help lists a command. */
enum group {
	GROUP_SUPERVISOR,
	GROUP_SERVICES,
	GROUP_JOBS,
	GROUP_WORKFLOWS,
	GROUP_QUEUES,
	GROUP_SCHEDULES,
	GROUP_DIAGNOSIS,
	GROUP_HELP,
	GROUP_HIDDEN,
};

/* What the shell's completion offers as a command's operand. */
enum operand {
	OPERAND_OTHER,
	OPERAND_JOB,
	OPERAND_JOB_NAME,
	OPERAND_ALERT,
	OPERAND_QUEUE,
	OPERAND_SCHEDULE,
	OPERAND_SERVICE,
	OPERAND_TOKEN,
	OPERAND_COMMAND,
};

struct command {
	const char *name; /* "get", or "queue set" for one of a family */
	const char *alias;
	enum group group;
	const char *summary; /* lower case, no full stop, at most 58 columns */
	const char *usage;   /* what follows the name; a line for each form */
	const char *details; /* sentences, which help wraps; or NULL */
	const char *example; /* whole command lines */
	field_tables options;
	int min_operands, max_operands;
	const char *if_too_many; /* a hint for when there are too many operands, or NULL */
	enum operand operand;
	bool takes_program; /* the words after "--" are a program and its arguments */
	bool (*run)(struct ctl *ctl, GError **err);
};

/* All commands, ending with NULL. */
typedef const struct command *const *command_table;

/* Finds a command by its name or alias.  Returns NULL if there is none. */
const struct command *command_find(command_table commands, const char *name);

/* A family is the first word of commands that have two, such as "queue". */
bool command_is_family(command_table commands, const char *word);
bool command_in_family(const struct command *command, const char *family);

/* Fails with an "unknown command" error that suggests a similar name. */
bool command_unknown(command_table commands, const char *name, GError **err);
