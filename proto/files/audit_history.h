/* Reads what the audit log says about earlier runs of the supervisor. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct audit_history {
	int64_t last_start; /* 0 if it has never started */
	const char *store;  /* the kind of store that the last run used, or NULL */
	bool gave_up;	    /* the last run ended because it reached max-crashes */
	GArray *crashes;    /* the times of workers' crashes in the last day, as int64_t */
};

/* If there was no start in the last day, this reads the supervisor's whole stream. */
struct audit_history audit_history_read(const char *dir);

/* Returns only the crashes, for which it reads only the last day. */
GArray *audit_history_crashes(const char *dir);
