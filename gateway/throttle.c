#include "gateway/throttle.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"

#define FAILURES_MAX 10 /* from one address in a minute */
#define ADDRESSES_MAX 10000

static GHashTable *failures; /* counts, by address */
static int64_t counted_since;

GError *
throttle_failure(const char *address, const GError *error)
{
	if (!failures || steady_now() - counted_since > MINUTE ||
	    g_hash_table_size(failures) >= ADDRESSES_MAX) {
		throttle_free();
		failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
		counted_since = steady_now();
	}

	int64_t *count = g_hash_table_lookup(failures, address);

	if (!count)
		g_hash_table_insert(failures, g_strdup(address), count = g_new0(int64_t, 1));
	if (++*count <= FAILURES_MAX)
		return g_error_copy(error);
	return g_error_new(DROVER_ERROR, ERR_RATE_LIMITED,
	    "%s has been refused over %d times in a minute; the last time: %s", address,
	    FAILURES_MAX, error->message);
}

void
throttle_free(void)
{
	g_clear_pointer(&failures, g_hash_table_unref);
}
