#include "ctl/common/in_job.h"

#include "proto/requests.h"

bool
identify_attempt(json_t *args, const char *what, GError **err)
{
	static const char *const keys[][2] = {
		{ "id", "DROVER_JOB_ID" },
		{ "attempt", "DROVER_ATTEMPT" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const struct field *f = field_by_key(FIELD_TABLES(attempt_fields), keys[i][0]);
		const char *value = g_getenv(keys[i][1]);

		if (!value || !field_parse(f, value, NULL, args, NULL))
			return fail(err, ERR_INVALID,
			    "%s works only inside a job, where %s is set to a number; submit the "
			    "script that calls it",
			    what, keys[i][1]);
	}
	return true;
}

bool
identify_step(struct ctl *ctl, GError **err)
{
	return identify_attempt(ctl->options, ctl->command->name, err) &&
	    ctl_parse_operand(ctl, step_name_fields, "name", err);
}

json_t *
child_keys(const struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) keys = ctl_options_in(ctl, child_fields);
	const char *step = g_getenv(STEP_VARIABLE);

	if (!get_str(keys, "child"))
		return g_steal_pointer(&keys);
	if (!identify_attempt(keys, "--child", err))
		return NULL;
	if (step && *step)
		set_str(keys, "step", step);
	set_int(keys, "request", ((int64_t)g_random_int() << 30 ^ g_random_int()) + 1);
	return g_steal_pointer(&keys);
}
