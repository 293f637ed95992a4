/* Reading INI files as Python's configparser does for Supervisor. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct pyini_entry {
	char *key; /* in lower case */
	GString *value;
	char *place;	 /* FILE:LINE */
	char *directory; /* its file's */
	bool used;	 /* pyini_get() has returned it */
};

struct pyini_section {
	char *title, *place;
	GPtrArray *entries;		      /* in the order of their lines */
	GHashTable *by_key;		      /* the same */
	const struct pyini_section *defaults; /* [DEFAULT] */
};

typedef struct pyini {
	GPtrArray *sections; /* in the order of their lines, without [DEFAULT] */
	GHashTable *by_title;
	struct pyini_section *defaults;
} pyini_t;

pyini_t *pyini_new(void);
void pyini_free(pyini_t *ini);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pyini_t, pyini_free)

/* Adds a file's lines.  A section that is there already is extended, and a key is replaced. */
bool pyini_read(
    pyini_t *ini, const char *name, const char *directory, char *const *lines, GError **err);

struct pyini_section *pyini_section(const pyini_t *ini, const char *title);

/* Looks in the section, which may be NULL, and then in [DEFAULT]. */
const struct pyini_entry *pyini_get(const struct pyini_section *section, const char *key);
