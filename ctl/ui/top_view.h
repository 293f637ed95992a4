/* Rendering one frame of top as text.  cmd/top.c takes the samples. */
#pragma once

#include "lib/base/value.h"

#define TOP_ROWS 100 /* the most that any list is asked for */

struct top_frame {
	const char *dir;
	json_t *sample; /* {status, queues, running, failed, schedules}, or as many as answered */
	json_t *rates;	/* {queue: jobs finished a second}; NULL until there are two samples */
	char *error;	/* why a part is missing, or NULL */
};

/* Appends at most height lines.  A width or a height of 0 is no limit. */
void top_render(const struct top_frame *frame, GString *out, int width, int height);
