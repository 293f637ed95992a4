/* A crontab, in both formats. */
#include "ctl/import/crontab.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_auto(GStrv) lines = text_split_lines("tab", (const char *)data, size, NULL);

	for (int system_format = 0; lines && system_format < 2; system_format++) {
		GError *err = NULL;
		g_autoptr(json_t) warnings = json_array();
		g_autoptr(json_t) entries =
		    crontab_parse("tab", lines, system_format, warnings, &err);

		g_assert(entries || g_str_has_prefix(err->message, "tab:"));
		accepted(entries, &err);
	}
	return 0;
}
