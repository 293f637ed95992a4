/*
 * Names the audit log's files, and reads them without a supervisor.  Each stream has one file of
 * JSON lines for each week, and a reader merges the streams by time.
 */
#pragma once

#include "lib/base/value.h"

extern const char *const auditlog_streams[];

/* Returns the path of the file that holds the stream's lines for that time. */
char *auditlog_path(const char *dir, const char *stream, int64_t wall_ms);

/* Whether the line has this text with no digit after it, so that job 7 is not taken for job 71. */
bool auditlog_line_has_number(const char *line, size_t length, const char *text);

struct auditlog_query {
	const char *dir;
	const char *stream;   /* NULL for all */
	int64_t since, until; /* an until of 0 is no limit */
	bool follow;	      /* a last line without its newline may yet be finished */
	void (*skipped)(const char *path, int64_t line, const char *why); /* line 0: all of it */

	/* Optional.  By returning false, it spares the parsing of a line in Drover's own form. */
	bool (*may_be_wanted)(const char *line, void *arg);
	void *arg;
};

struct auditlog *auditlog_open(const struct auditlog_query *query);
void auditlog_close(struct auditlog *log);

/* Returns the next event, or NULL at the end.  A later call finds what was written since. */
json_t *auditlog_next(struct auditlog *log);
