/* Durations, and all else that people type as an option's value. */
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/job.h"
#include "proto/requests.h"
#include "tests/fuzz/fuzz.h"

static void
as_duration(const char *text)
{
	GError *err = NULL;
	int64_t ms, shown;

	if (!accepted(duration_parse(text, &ms, &err), &err))
		return;
	g_assert(ms >= 0 && ms <= DURATION_MAX);
	g_assert(duration_parse(duration_text(ms).s, &shown, NULL));
	g_assert(shown <= ms && shown >= ms / 2);
}

/* What droverctl makes of a value, the supervisor must accept. */
static void
as_options(const struct field *table, const char *text)
{
	for (const struct field *f = table; f->key; f++) {
		GError *err = NULL;
		g_autoptr(json_t) map = json_object();

		if (accepted(field_parse(f, text, "/base", map, &err), &err))
			g_assert(fields_check(FIELD_TABLES(table), map, NULL));
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = input_text(data, size), *shown = text_escape(text);

	as_duration(text);
	as_options(job_fields, text);
	as_options(filter_fields, text);
	as_options(queue_limit_fields, text);
	g_assert(g_utf8_validate(shown, -1, NULL));
	for (const char *c = shown; *c; c++)
		g_assert(!g_ascii_iscntrl(*c));
	return 0;
}
