/* Results that come in pages, printed as one table or as lines of JSON. */
#pragma once

#include "ctl/base/ctl.h"
#include "ctl/ui/table.h"

struct listing {
	const char *method, *key; /* of the array in each page */
	const struct column *columns;
	void (*add_row)(table_t *table, const json_t *item);
	const char *if_empty;
};

/* Sends the options, and stops at their limit if they have one.  How many it printed, or -1. */
int64_t listing_print(struct ctl *ctl, const struct listing *listing, GError **err);
