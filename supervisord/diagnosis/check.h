/* One of doctor's checks: a line for each finding, and the status of the worst. */
#pragma once

#include "supervisord/diagnosis/snapshot.h"

enum status {
	STATUS_OK,
	STATUS_WARN,
	STATUS_FAIL
};

struct check {
	const char *name;
	enum status status;
	GString *lines;
};

void check_add(struct check *c, enum status status, const char *fmt, ...) G_GNUC_PRINTF(3, 4);

/* {name, status, message}, once it has a line.  It frees the lines. */
json_t *check_finish(struct check *c);

json_t *check_queue_health(const struct survey *s, int64_t threshold);
