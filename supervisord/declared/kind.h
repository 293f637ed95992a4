/* What differs between the kinds of section that have a counterpart in the store. */
#pragma once

#include "supervisord/config/section.h"
#include "supervisord/jobs/declaration.h"

/* A section, made ready for the store. */
struct description {
	json_t *definition; /* what any host needs to put it into effect; NULL to leave it out */
	json_t *source;	    /* all whose change is a change to it; NULL for the definition */
	bool has_command;
};

struct declared_kind {
	const struct section_kind *section;
	struct description (*describe)(const struct config_file *file, const struct section *s);

	/* The rest is for the writer, and may be NULL. */

	/* A statement that lists the names which are still as declared, and so need no look. */
	const char *intact;

	/* Whether a command has made something of this name. */
	bool (*exists)(struct db *db, const char *name);

	/* Makes the store match the declaration.  Returns false if there was nothing to change. */
	bool (*apply)(struct db *db, const struct declaration *d, json_t *definition, GError **err);
	void (*remove)(struct db *db, const char *name);
};

extern const struct declared_kind declared_queues, declared_schedules, declared_tasks;
