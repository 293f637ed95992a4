#include "ctl/common/listing.h"
#include "ctl/common/ctl.h"

int64_t
listing_print(struct ctl *ctl, const struct listing *listing, GError **err)
{
	g_autoptr(table_t) table = table_new(listing->columns);
	int64_t limit = get_int(ctl->options, "limit", 0), shown = 0;

	for (bool more = true; more && !ferror(stdout);) {
		g_autoptr(json_t) page =
		    client_query(&ctl->client, listing->method, ctl->options, err);
		json_t *next = json_object_get(page, "next"), *item;
		size_t i;

		if (!page)
			return -1;
		json_array_foreach (json_object_get(page, listing->key), i, item) {
			if (ctl->json)
				print_json(item);
			else
				listing->add_row(table, item);
			shown++;
		}
		more = next && !json_is_null(next) && (limit == 0 || shown < limit);
		json_object_set(ctl->options, "cursor", next);
		if (limit > 0)
			set_int(ctl->options, "limit", limit - shown);
	}
	if (!ctl->json)
		table_print_or(table, listing->if_empty);
	return shown;
}
