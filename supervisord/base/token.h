/* What a token allows.  It never changes once it is read, so any thread may use it. */
#pragma once

#include "proto/token.h"

#define TOKEN_HASH_LENGTH 64 /* SHA-256, in hexadecimal */

struct token {
	char *name;
	char *user; /* "token:NAME", which is the submitter of its jobs */
	char hash[TOKEN_HASH_LENGTH + 1];
	enum role role;
	char **tasks, **queues; /* empty for all */
	bool allow_shell_jobs;
	int64_t expires_at; /* by the store's clock, or 0 */
};

/* Takes a row of the statement "tokens". */
struct token *token_from_row(const json_t *row);

/* For a browser that this user has signed in.  It is not stored, and has no hash. */
struct token *token_for_link(const char *user, enum role role);

struct token *token_ref(struct token *t);
void token_unref(struct token *t);

typedef struct token token_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(token_t, token_unref)

bool token_is_bounded(const struct token *t);

/* Whether it may act on any job, and so may share keys and limits with all other clients. */
bool token_is_unrestricted(const struct token *t);

/* These fail with "forbidden".  The task is NULL for a program, a shell command or a URL. */
bool token_check_task(const struct token *t, const char *task, GError **err);
bool token_check_queue(const struct token *t, const char *queue, GError **err);
