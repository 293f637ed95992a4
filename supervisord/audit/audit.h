/* The audit log: four streams of JSON lines, a file for each ISO week. */
#pragma once

#include "supervisord/base/request.h"

enum audit_stream {
	AUDIT_SUPERVISOR,
	AUDIT_JOBS,
	AUDIT_BACKPRESSURE,
	AUDIT_SHELL_JOBS,
	AUDIT_STREAMS
};

struct audit_field {
	const char *key;
	enum {
		AUDIT_NULL,
		AUDIT_INT,
		AUDIT_BOOL,
		AUDIT_STR
	} type;
	int64_t n;
	const char *s; /* NULL is null */
};

/* clang-format off */
#define A_NULL(key) { (key), AUDIT_NULL, 0, NULL }
#define A_INT(key, n) { (key), AUDIT_INT, (n), NULL }
#define A_INT_IF(cond, key, n) { (key), (cond) ? AUDIT_INT : AUDIT_NULL, (n), NULL }
#define A_BOOL(key, b) { (key), AUDIT_BOOL, (b), NULL }
#define A_STR(key, s) { (key), AUDIT_STR, 0, (s) }
#define A_FIELDS(...) ((const struct audit_field[]){ __VA_ARGS__, { 0 } })
/* clang-format on */

void audit_init(const char *dir, const char *host);

/* Writes one line now.  The peer and the fields may be NULL.  For the loop's thread. */
void audit(enum audit_stream stream, const char *event, const struct peer *who,
    const struct audit_field *fields);

/* Lines held back until the transaction that they describe has committed.  Any thread may add. */
struct audit_lines;

struct audit_lines *audit_lines_new(void);
void audit_add(struct audit_lines *lines, enum audit_stream stream, const char *event,
    const struct peer *who, const struct audit_field *fields);
void audit_write(struct audit_lines *lines); /* for the loop's thread */
void audit_lines_free(struct audit_lines *lines);

/* How many lines this run could not write, and why the log fails now, or NULL if it works. */
int64_t audit_lost(void);
const char *audit_error(void);

void audit_close(void);
