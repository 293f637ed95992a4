/* submit --batch: a file is checked whole, then its requests are pipelined. */
#pragma once

#include "ctl/base/ctl.h"

struct batch_entry {
	unsigned line;
	size_t end; /* of its request in packed */
};

struct batch {
	const char *name; /* of the file, for messages */
	GString *packed;  /* the requests; each one's id is its index plus 1 */
	GArray *entries;
};

/* batch-read.c.  Clear the batch even if reading it failed. */
bool batch_read(struct batch *batch, const struct ctl *ctl, const char *path, GError **err);
void batch_clear(struct batch *batch);

/* batch-send.c */
bool batch_submit(struct ctl *ctl, const char *path, GError **err);
