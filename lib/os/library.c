#include <dlfcn.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/os/library.h"

bool
library_load(const char *const *files, const struct symbol *symbols, GError **err)
{
	void *library = NULL;

	for (; *files && !library; files++)
		library = dlopen(*files, RTLD_LAZY);
	for (; symbols->name; symbols++) {
		void *function = library ? dlsym(library, symbols->name) : NULL;

		if (!function)
			return fail(err, ERR_INTERNAL, "%s", dlerror());
		memcpy(symbols->pointer, &function, sizeof function);
	}
	return true;
}
