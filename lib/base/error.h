/* The protocol's error codes.  Inside the programs they are carried as GErrors. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

enum error_code {
	ERR_INTERNAL,
	ERR_NOT_FOUND,
	ERR_STORE_UNAVAILABLE,
	ERR_INVALID,
	ERR_TOO_LARGE,
	ERR_UNKNOWN_METHOD,
	ERR_NOT_RUNNING,
	ERR_LOCK_IN_USE,
	ERR_QUEUE_FULL,
	ERR_WRONG_STATE,
	ERR_FORBIDDEN,
	ERR_TIMEOUT,
	ERR_OUTCOME_UNKNOWN,
	ERR_NOT_READY,
	ERR_UNAUTHORIZED,
	ERR_RATE_LIMITED,
};

#define DROVER_ERROR drover_error_quark()
GQuark drover_error_quark(void);

/* Sets *err and returns false, so that a check can end in "return fail(...)". */
bool fail(GError **err, enum error_code code, const char *fmt, ...) G_GNUC_PRINTF(3, 4);

/* The analyzer reads one file at a time, and would suppose that it can return true. */
#ifdef __clang_analyzer__
#define fail(...) (fail(__VA_ARGS__), false)
#endif

/* These treat an error from another GError domain, or with an unknown code, as "internal". */
int error_exit_status(const GError *err);
json_t *error_to_json(const GError *err);
GError *error_from_json(const json_t *map);
