/* In place of the dashboard, after "configure --disable-web". */
#include "gateway/page_files.h"

static const unsigned char note[] =
    "This Drover was built with --disable-web, so it has the API but no dashboard.\n";

const struct page_file page_files[] = {
	{ "/", "text/plain", .plain = { note, sizeof note - 1 } },
	{ 0 },
};
