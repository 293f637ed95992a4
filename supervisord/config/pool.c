#include <string.h>

#include "lib/base/clock.h"
#include "proto/settings.h"
#include "supervisord/config/pool.h"

static const struct field own_worker_fields[] = {
	{ "cwd", FIELD_PATH, "DIR", "where the workers start" },
	{ "env_file", FIELD_PATH, "FILE", "variables for the workers" },
	{ "heartbeat_timeout_ms", FIELD_DURATION, "D|none",
	    "none watches a program by its pid alone", .min = 100, .max = HOUR, .zero = "none" },
	{ 0 },
};

static bool
check_pool(struct config_file *file, struct section *s, GError **err)
{
	if (strcmp(s->name, DEFAULT_POOL) == 0)
		return section_fail(s, NULL, err,
		    "the default pool is set up in [supervisor]; give this one another name");
	if (get_int(s->values, "heartbeat_timeout_ms", -1) == 0 && !get_str(s->values, "command"))
		return section_fail(s, "heartbeat_timeout_ms", err,
		    "heartbeat_timeout = none is for a pool with its own command");
	return true;
}

const struct section_kind pool_section = {
	.word = "pool",
	.named = true,
	.tables = { command_fields, user_fields, own_worker_fields, pool_settings },
	.check = check_pool,
};
