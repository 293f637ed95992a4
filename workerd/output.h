/* An attempt's output: the first OUTPUT_MAX bytes go to files, and the tails to its result. */
#pragma once

#include "lib/base/value.h"

enum stream {
	STREAM_OUT,
	STREAM_ERR,
	STREAMS
};

struct output {
	const char *dir;
	int64_t job, attempt;
	size_t room; /* in the files */
	struct capture {
		int fd;
		int64_t total;
		GString *tail;
	} streams[STREAMS];
};

void output_open(struct output *o, const char *dir, const json_t *job);

/* Never fails: on a full disk the file ends there, and the tail is still kept. */
void output_add(struct output *o, enum stream stream, const char *data, size_t len);

/* Adds the tails and the totals to the result. */
void output_close(struct output *o, json_t *result);
