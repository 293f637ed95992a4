/*
 * Requests to the supervisor.  Each connects if it must, borrows args (NULL for none) and returns
 * the result, or NULL with an error.  They differ in what they do when the connection is lost.
 */
#pragma once

#include "ctl/base/ctl.h"
#include "ctl/base/link.h"

/* Changes nothing, so it is sent again if a supervisor is there to take it. */
json_t *call_query(struct ctl *ctl, const char *method, const json_t *args, GError **err);

/* Never sent twice: a lost answer is outcome_unknown. */
json_t *call_change(struct ctl *ctl, const char *method, const json_t *args, GError **err);

/*
 * Harmless to repeat, and part of a long wait.  Rides out an absent store, and for a minute a
 * supervisor that was there and went; but not past the deadline, on steady_now().
 */
json_t *call_persist(
    struct ctl *ctl, const char *method, const json_t *args, int64_t deadline, GError **err);

/* The same for a job's own requests, with no limit: its lease sets one. */
json_t *call_from_job(struct ctl *ctl, const char *method, const json_t *args, GError **err);

bool call_connect(struct ctl *ctl, GError **err);
void call_disconnect(struct ctl *ctl);

/* The end of most commands: a result as JSON, or through show.  Takes it; fails if it is NULL. */
bool show_result(struct ctl *ctl, json_t *result, void (*show)(struct ctl *, const json_t *));
