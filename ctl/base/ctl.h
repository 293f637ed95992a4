/* One run of droverctl, and the table of commands that it can run. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/field.h"

#define ANY_NUMBER INT_MAX

struct ctl {
	const struct command *command;
	char *dir;	     /* absolute */
	bool json;	     /* --json */
	json_t *globals;     /* the options in global_fields */
	json_t *options;     /* the command's own, as on the wire; no defaults are filled in */
	GPtrArray *operands; /* the words after the command's name */
	char **program;	     /* the words after "--", if the command takes them; or NULL */
	struct link *link;   /* NULL until the first call */
	int status;	     /* to exit with; an error sets it, unless the command has */
};

enum group {
	GROUP_SUPERVISOR,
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
	OPERAND_QUEUE,
	OPERAND_SCHEDULE,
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
	const char *if_too_many; /* the likely mistake, or NULL */
	enum operand operand;
	bool takes_program;
	bool (*run)(struct ctl *ctl, GError **err);
};

/* commands.c */
extern const struct command *const commands[]; /* ends with NULL */
const struct command *command_find(const char *name);
bool command_is_family(const char *word);
bool command_in_family(const struct command *command, const char *family);
bool command_unknown(const char *name, GError **err); /* fails, with a suggestion */

/* options.c */
extern const struct field global_fields[];
void ctl_init(struct ctl *ctl);
void ctl_clear(struct ctl *ctl);
bool ctl_parse(struct ctl *ctl, char **words, GError **err);
const char *ctl_operand(const struct ctl *ctl, unsigned n); /* NULL past the last */
json_t *ctl_pick(
    const struct ctl *ctl, const struct field *table); /* those options, in a new map */

/* Reads the first operand into the options, as this key of the table. */
bool ctl_take_operand(struct ctl *ctl, const struct field *table, const char *key, GError **err);

/* Fails with a usage error that points to the command's help. */
bool ctl_misused(const struct ctl *ctl, GError **err, const char *fmt, ...) G_GNUC_PRINTF(3, 4);

/* The options that a command takes, or that any does if it is NULL, as field_tables. */
GPtrArray *option_tables(const struct command *command);
const struct field *option_find(const struct command *command, const char *word, GError **err);

/* How to spell "droverctl" in advice, so that it reaches this directory when it is pasted. */
char *ctl_self(const struct ctl *ctl);
