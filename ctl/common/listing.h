/* Results that come in pages, printed as one table or as lines of JSON. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/ui/table.h"

struct listing {
	const char *method, *key; /* of the array in each page */
	const struct column *columns;
	void (*add_row)(table_t *table, const json_t *item);
	const char *if_empty;
};

/* Requests pages with the options, up to their limit.  Returns the rows printed, or -1. */
int64_t listing_print(struct ctl *ctl, const struct listing *listing, GError **err);
