/*
 * Captures an attempt's output.  The first OUTPUT_MAX bytes, of both streams together, go to files
 * in the supervisor's directory.  The end of each stream, its tail, goes into the result.
 */
#pragma once

#include "workerd/job_run.h"

enum stream {
	STREAM_OUT,
	STREAM_ERR,
	STREAMS
};

struct output {
	const char *dir;
	int64_t job, attempt;
	size_t file_bytes_left;
	struct capture {
		int fd;	       /* of the file; -1 if it is not open */
		int64_t total; /* bytes, including those that were not kept */
		GString *tail; /* NULL until the first byte */
	} streams[STREAMS];
};

void output_open(struct output *o, const char *dir, const struct job_run *job);

/* This never fails.  On a full disk the file ends there, and the tail is still kept. */
void output_add(struct output *o, enum stream stream, const char *data, size_t len);

/* Closes the files, and adds the tails and the totals to the result. */
void output_close(struct output *o, json_t *result);
