/* doctor's checks.  Each has a line for every finding, and the status of the worst. */
#pragma once

#include "supervisord/diagnosis/snapshot.h"

enum status {
	STATUS_OK,
	STATUS_WARN,
	STATUS_FAIL
};

/* Zero it to start. */
struct check {
	enum status status;
	GString *lines;	     /* NULL until it has a finding */
	bool was_skipped;    /* it could not be made, so it says nothing of what it checks */
	bool has_stuck_work; /* see base/progress.h */
	bool has_own_event;  /* all its failures are also alerts of a kind other than "unhealthy" */
};

/* In the order in which they are shown. */
enum check_id {
	CHECK_SUPERVISOR,
	CHECK_STORE,
	CHECK_WORKERS,
	CHECK_QUEUE_HEALTH,
	CHECK_SERVICES,
	CHECK_SCHEDULES,
	CHECK_ALERTS,
	CHECK_AUDIT,
	CHECKS
};

extern const char *const check_names[CHECKS];

struct report {
	struct check checks[CHECKS];
};

/* Adds a finding.  Control characters in it are escaped, so that it is one line. */
void check_add(struct check *c, enum status status, const char *fmt, ...) G_GNUC_PRINTF(3, 4);

/* Adds all the findings of another check. */
void check_append(struct check *c, const struct check *other);
void check_clear(struct check *c);

struct report *report_new(void);
void report_free(struct report *report);
json_t *report_to_json(const struct report *report); /* the reply to "doctor" */
