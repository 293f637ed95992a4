/*
 * Submitting children, so that each exists once however often its parent runs.
 *
 * Every attempt of the parent repeats its submits, though perhaps in another order.  So a submit is
 * known by a digest of its options.  Equal submits are told apart by counting: the third such in an
 * attempt is the third such child.  For that, a child's row names the attempt that last repeated
 * it.  It also has the client's number for that request, so that sending one again after a lost
 * reply is not taken for another copy.  All this happens under the lock of the parent's row.
 */
#pragma once

#include "supervisord/jobs/admission.h"

#define CHILD_DEPTH_MAX 32

typedef void submit_fn(struct db *db, struct admission **list, size_t n);

/* Whether the two go into one call of children_submit(). */
bool is_same_child_set(const struct admission *a, const struct admission *b);

/* Passes those that are new to submit().  The others become duplicates of the child they repeat. */
void children_submit(struct db *db, struct admission **list, size_t n, submit_fn *submit);
