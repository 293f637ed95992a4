/* Loads a shared library at run time, so that only the processes that need it pay for it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct symbol {
	const char *name; /* NULL ends the table */
	void *pointer;	  /* the address of a function pointer */
};

/* Sets every function pointer in the table, from the first of the files that can be loaded. */
bool library_load(const char *const *files, const struct symbol *symbols, GError **err);
