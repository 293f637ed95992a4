/* The configuration file. */
#include "lib/base/text.h"
#include "supervisord/config/file.h"
#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	GError *err = NULL;
	g_auto(GStrv) lines = text_split_lines("/x.conf", (const char *)data, size, &err);

	/* An include would read whichever of this machine's files the fuzzer names. */
	for (char **line = lines; line && *line; line++)
		if (strcasestr(*line, "include"))
			return 0;

	g_autoptr(ConfigFile) file = lines ? config_file_parse("/x.conf", lines, &err) : NULL;

	g_assert(file || g_str_has_prefix(err->message, "/x.conf:"));
	accepted(file, &err);
	return 0;
}
