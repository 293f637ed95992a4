/* What a token may ask of a new job.  Admission checks it, for every way to make one. */
#pragma once

#include "supervisord/base/token.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/job.h"

/* The options alone, before anything is done about them. */
bool token_check_options(const struct token *t, const json_t *given, GError **err);

/* Its task and queue.  given is what the client sent; spec also has its task's defaults. */
bool token_check_new_job(const struct token *t, local_host_t *local, const json_t *given,
    const json_t *spec, GError **err);

/* Whether the jobs of this lane are within its tasks and queues. */
bool token_covers_lane(const struct token *t, const struct lane *lane);

/* A debounced submit replaces the params of a job, so it must be one that the token could make. */
bool token_check_debounce(const struct token *t, const struct job *job, GError **err);

/* A tick has no token, so a schedule's debounce could reach any job. */
bool token_check_scheduled_debounce(const struct token *t, GError **err);

/* Returns an idempotency or debounce key as it is stored: a restricted token's are its own. */
char *token_own_key(const struct token *t, const char *key);
