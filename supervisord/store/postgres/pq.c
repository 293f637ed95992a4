#include "supervisord/store/postgres/pq.h"
#include "lib/os/library.h"

struct pq pq;

bool
pq_load(GError **err)
{
#define ROW(name) { "PQ" #name, &pq.name },
	static const struct symbol symbols[] = { PQ_FUNCTIONS(ROW){ 0 } };
#undef ROW
	static const char *const files[] = { "libpq.so.5", NULL };
	static bool loaded;

	if (!loaded && library_load(files, symbols, err))
		loaded = true;
	return loaded;
}
