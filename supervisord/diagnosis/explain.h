/* Why a job is where it is, in words. */
#pragma once

#include <inttypes.h>

#include "lib/base/text.h"
#include "supervisord/diagnosis/snapshot.h"

/* The texts belong to the transaction.  The message ends with the command, if there is one. */
struct explanation {
	enum reason reason;
	const char *message, *command;
};

/* The first thing that keeps failing.  Its message is NULL if nothing does. */
struct explanation explain_stuck(const struct snapshot *s);

struct explanation explain_job(const struct snapshot *s, struct job *job);
struct explanation explain_lane(
    const struct snapshot *s, const struct lane *lane); /* its waiting jobs */

/* A user's text, on one line and not too long. */
const char *printable(struct db *db, const char *text);
