#include "lib/base/error.h"

#undef fail

static const struct {
	const char *name;
	int exit_status;
} codes[] = {
	[ERR_INTERNAL] = { "internal", 1 },
	[ERR_NOT_FOUND] = { "not_found", 1 },
	[ERR_STORE_UNAVAILABLE] = { "store_unavailable", 1 },
	[ERR_NOT_READY] = { "not_ready", 1 },
	[ERR_INVALID] = { "invalid", 2 },
	[ERR_TOO_LARGE] = { "too_large", 2 },
	[ERR_UNKNOWN_METHOD] = { "unknown_method", 2 },
	[ERR_NOT_RUNNING] = { "not_running", 3 },
	[ERR_LOCK_IN_USE] = { "lock_in_use", 4 },
	[ERR_QUEUE_FULL] = { "queue_full", 4 },
	[ERR_WRONG_STATE] = { "wrong_state", 4 },
	[ERR_FORBIDDEN] = { "forbidden", 4 },
	[ERR_UNAUTHORIZED] = { "unauthorized", 4 },
	[ERR_RATE_LIMITED] = { "rate_limited", 4 },
	[ERR_TIMEOUT] = { "timeout", 5 },
	[ERR_OUTCOME_UNKNOWN] = { "outcome_unknown", 5 },
};

GQuark
drover_error_quark(void)
{
	return g_quark_from_static_string("drover");
}

bool
fail(GError **err, enum error_code code, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_propagate_error(err, g_error_new_valist(DROVER_ERROR, code, fmt, ap));
	va_end(ap);
	return false;
}

static int
code_of(const GError *err)
{
	return err->domain == DROVER_ERROR ? err->code : ERR_INTERNAL;
}

int
error_exit_status(const GError *err)
{
	return codes[code_of(err)].exit_status;
}

json_t *
error_to_json(const GError *err)
{
	g_autofree char *message = g_utf8_make_valid(err->message, -1);

	return json_pack("{ss,ss}", "code", codes[code_of(err)].name, "message", message);
}

GError *
error_from_json(const json_t *map)
{
	const char *name = json_string_value(json_object_get(map, "code"));
	const char *message = json_string_value(json_object_get(map, "message"));
	int code = ERR_INTERNAL;

	for (int i = 0; i < (int)G_N_ELEMENTS(codes); i++)
		if (g_strcmp0(name, codes[i].name) == 0)
			code = i;
	return g_error_new_literal(DROVER_ERROR, code, message ? message : "no reason was given");
}
