/* A supervisord.conf. */
#include "ctl/import/supervisor_conf.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_auto(GStrv) lines = text_split_lines("conf", (const char *)data, size, NULL);

	/* An include would have it read this machine's files. */
	if (!lines || memmem(data, size, "include", strlen("include")))
		return 0;

	GError *err = NULL;
	g_autoptr(json_t) warnings = json_object();
	g_autoptr(json_t) services = supervisor_conf_read("conf", lines, warnings, &err);

	g_assert(services || g_str_has_prefix(err->message, "conf:"));
	accepted(services, &err);
	return 0;
}
