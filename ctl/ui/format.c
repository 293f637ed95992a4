#include <inttypes.h>
#include <time.h>

#include "ctl/ui/format.h"
#include "proto/job.h"

int64_t
get_time(const json_t *map, const char *key)
{
	const char *text = get_str(map, key);
	int64_t ms;

	return text && time_parse(text, &ms, NULL) ? ms : 0;
}

struct clock_text
local_text(int64_t wall_ms)
{
	struct clock_text text = { "-" };
	time_t seconds = wall_ms / SECOND;
	struct tm tm;

	if (wall_ms && localtime_r(&seconds, &tm))
		strftime(text.s, sizeof text.s, "%F %T", &tm);
	return text;
}

struct clock_text
relative_text(int64_t wall_ms)
{
	struct clock_text text = { "-" };
	int64_t ago = (wall_now() - wall_ms) / SECOND * SECOND;

	if (wall_ms && ago == 0)
		g_strlcpy(text.s, "now", sizeof text.s);
	else if (wall_ms)
		g_snprintf(
		    text.s, sizeof text.s, ago > 0 ? "%s ago" : "in %s", duration_text(ABS(ago)).s);
	return text;
}

struct clock_text
age_text(int64_t wall_ms)
{
	int64_t age = (wall_now() - wall_ms) / SECOND * SECOND;

	if (wall_ms == 0)
		return (struct clock_text){ "-" };
	return age > 0 ? duration_text(age) : (struct clock_text){ "0s" };
}

char *
join_strings(const json_t *list, const char *between)
{
	GString *out = g_string_new(NULL);
	json_t *item;
	size_t i;

	json_array_foreach (list, i, item) {
		g_string_append(out, i ? between : "");
		if (json_is_string(item))
			g_string_append(out, json_string_value(item));
		else
			value_dump(out, item);
	}
	return g_string_free(out, FALSE);
}

char *
counts_text(const json_t *by_state)
{
	GString *out = g_string_new(NULL);

	for (int state = 0; state < JOB_STATES; state++) {
		int64_t n = get_int(by_state, job_state_names[state], 0);

		if (n > 0)
			g_string_append_printf(out, "%s%" PRId64 " %s", out->len ? ", " : "", n,
			    job_state_names[state]);
	}
	return g_string_free(out, FALSE);
}
