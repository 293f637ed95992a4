/* Loading a shared library only in the processes that come to need it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct symbol {
	const char *name; /* NULL ends the table */
	void *slot;	  /* a function pointer to set */
};

/* From the first of these files that can be loaded. */
bool library_load(const char *const *files, const struct symbol *symbols, GError **err);
