/* The state of one run of droverctl, which every command receives, and helpers to use it. */
#pragma once

#include "ctl/common/command.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/client.h"

struct ctl {
	command_table commands;
	const struct command *command; /* the one to run */
	char *dir;		       /* the supervisor's directory, as an absolute path */
	bool json;		       /* --json */
	json_t *globals;	       /* the options that every command takes */
	json_t *options;	       /* the command's own, as on the wire, without defaults */
	GPtrArray *operands;	       /* the words after the command's name */
	char **program;		       /* the words after "--", if it takes them; or NULL */
	struct client client;	       /* it connects at the first request */
	int status;		       /* the exit status; if it is 0, an error sets it */
};

void ctl_init(struct ctl *ctl, command_table commands);
void ctl_clear(struct ctl *ctl);

/* Sets dir, from --dir, --system or the environment.  Call it once, before any request. */
void ctl_choose_dir(struct ctl *ctl);

/* Returns operand n, counting from 0, or NULL if there are not that many. */
const char *ctl_operand(const struct ctl *ctl, unsigned n);

/* Returns a new map of the given options that belong to this table. */
json_t *ctl_options_in(const struct ctl *ctl, const struct field *table);

/* Parses the first operand as this field of the table, and adds it to the options. */
bool ctl_parse_operand(struct ctl *ctl, const struct field *table, const char *key, GError **err);

/* Fails with a usage error that points to the command's help. */
bool ctl_usage_error(const struct ctl *ctl, GError **err, const char *fmt, ...) G_GNUC_PRINTF(3, 4);
#ifdef __clang_analyzer__ /* as for fail() */
#define ctl_usage_error(...) (ctl_usage_error(__VA_ARGS__), false)
#endif

/* Returns "droverctl", with --dir if a command that we suggest needs it to reach this directory. */
char *ctl_command_prefix(const struct ctl *ctl);

/* Prints a result, as JSON or with show(), and frees it.  Returns false if result is NULL. */
bool show_result(struct ctl *ctl, json_t *result, void (*show)(struct ctl *, const json_t *));
