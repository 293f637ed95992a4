/* The attempts in this worker's slots, and the results that it holds for the supervisor. */
#pragma once

#include <event2/event.h>

#include "proto/job.h"

struct attempt {
	int64_t id, number;
	int64_t began;
	json_t *job;	/* while it runs */
	json_t *result; /* afterwards */
	const struct kind *kind;
	void *state;	     /* the kind's */
	bool stopping;	     /* then, and only then, ending is set */
	enum outcome ending; /* what to report if the stop is what ends it */
	struct event *rest;
	GList link;
};

/* A kind of job.  Each start leads to one attempt_finish(), which may come at once. */
struct kind {
	const char *name;
	void (*start)(struct attempt *a);
	void (*stop)(struct attempt *a, bool now);
	void (*free)(void); /* at exit, with no attempt running */
};

extern const struct kind noop_kind, command_kind, http_kind;

/* Takes over the result. */
void attempt_finish(struct attempt *a, json_t *result);

/* on_each is told of each attempt that gets its result, which is held until attempt_forget(). */
void attempts_init(void (*on_each)(struct attempt *a));
void attempts_free(void);
void attempt_forget(struct attempt *a);

void attempt_start(json_t *job);
void attempt_stop(int64_t id, int64_t number, bool now);
void attempts_stop_all(enum outcome ending, bool now);

/* Moves the lease's deadline on, but not for attempts that the old one has passed. */
void attempts_renew(int64_t deadline);

guint attempts_running(void);
GList *attempts_finished(void);
json_t *attempts_list(void); /* [{id, attempt}] of both sorts */
json_t *attempts_kinds(void);
