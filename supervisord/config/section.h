/*
 * The sections of the configuration, as the files give them: parsed, and without defaults.  Each
 * remembers where its keys stood, so that any later check can name a file and a line.
 */
#pragma once

#include "proto/field.h"

struct section;
struct config_file;

/* A kind of section is defined in a file of its own, and listed in file.c. */
struct section_kind {
	const char *word;
	bool named;
	const struct field *tables[8]; /* its keys; the first row with a given key counts */

	/*
	 * Called for each section once all files are read, so it may look at other sections.  It
	 * fails with section_fail() or section_blame().  It must not depend on the rest of the
	 * supervisor, and may run on any thread.
	 */
	bool (*check)(struct config_file *file, struct section *section, GError **err);
};

struct section {
	const struct section_kind *kind;
	char *name;	/* empty if the kind has no names */
	char *path;	/* of the file that has its heading */
	int line;	/* of its heading */
	json_t *values; /* by the fields' keys */
	json_t *places; /* "FILE:LINE" for each of those keys; for a list, of the first line */
};

/* The main file and all that it includes. */
struct config_file {
	GPtrArray *sections; /* of struct section, in the order read */
	GHashTable *by_title;
	GPtrArray *paths;	/* of the files that were read, the main one first */
	GPtrArray *directories; /* those in which includes looked for files */
	GPtrArray *warnings;	/* each starts with its file and line */
};

extern const struct field command_fields[]; /* "command", which many kinds have */
extern const struct field user_fields[];    /* "user"; see user.h */

struct config_file *config_file_new(void);
void config_file_free(struct config_file *file);

typedef struct config_file ConfigFile; /* for g_autoptr() */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConfigFile, config_file_free)

struct section *section_add(struct config_file *file, const struct section_kind *kind,
    const char *name, const char *path, int line);
struct section *section_find(
    const struct config_file *file, const struct section_kind *kind, const char *name);

/* The sections of one kind, in the order read.  The caller frees the array alone. */
GPtrArray *sections_of(const struct config_file *file, const struct section_kind *kind);

/* Returns "[task backup]" or "[supervisor]". */
char *section_title(const struct section *s);

/*
 * These put "FILE:LINE: [kind name]: " before a message.  The line is that of the key, or of the
 * heading if the key is NULL or not set.  The first two return false.
 */
bool section_fail(const struct section *s, const char *key, GError **err, const char *fmt, ...)
    G_GNUC_PRINTF(4, 5);
bool section_blame(const struct section *s, const char *key, GError **err);
void section_warn(struct config_file *file, const struct section *s, const char *key,
    const char *fmt, ...) G_GNUC_PRINTF(4, 5);
