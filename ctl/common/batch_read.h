/* Reading a file into checked submit requests, for submit --batch and --each. */
#pragma once

#include "ctl/common/ctl.h"

struct batch_entry {
	unsigned line;
	size_t end; /* the offset in packed at which its request ends */
};

struct batch {
	const char *name; /* of the file, for messages */
	GString *packed;  /* the requests; each one's id is its index plus 1 */
	GArray *entries;  /* a batch_entry for each request */
};

/* Reads and checks the whole file.  Call batch_clear() afterwards, even if this failed. */
bool batch_read(struct batch *batch, const struct ctl *ctl, const char *path, GError **err);
void batch_clear(struct batch *batch);
