/* One pass that makes the store match this host's file.  It is for the loop's thread. */
#pragma once

#include "supervisord/config/section.h"

struct sync_outcome {
	const GError *error;	   /* or NULL */
	const GPtrArray *warnings; /* of the steps that were committed */
	bool shared_tasks_changed;
};

/* Only one pass may run at a time.  Returns how many sections of the file it has to store. */
guint sync_start(const struct config_file *file, void (*done)(const struct sync_outcome *outcome));
