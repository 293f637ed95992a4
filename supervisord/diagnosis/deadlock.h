/* Jobs that wait, with "wait" on this host or with "join", for jobs that wait for them. */
#pragma once

#include "supervisord/diagnosis/snapshot.h"

/* The texts belong to the transaction, and are NULL if there is no deadlock. */
struct deadlock {
	const char *words; /* they lead up to the command */
	const char *command;
};

struct deadlock deadlock_any(const struct snapshot *s);

/* The one that keeps this job from starting or ending, or this lane's jobs from starting. */
struct deadlock deadlock_of_job(const struct snapshot *s, const struct job *job);
struct deadlock deadlock_of_lane(const struct snapshot *s, const struct lane *lane);
