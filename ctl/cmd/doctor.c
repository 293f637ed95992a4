/* The doctor command, which prints the results of the supervisor's health checks. */
#include "proto/doctor.h"
#include "ctl/common/ctl.h"
#include "ctl/ui/check_view.h"
#include "proto/requests.h"

#define THRESHOLD_VARIABLE "DROVER_QUEUE_WAITING_THRESHOLD"

static void
show_checks(struct ctl *ctl, const json_t *result)
{
	json_t *check;
	size_t i;

	json_array_foreach (json_object_get(result, "checks"), i, check)
		check_print(check);
}

static bool
threshold_from_env(struct ctl *ctl, GError **err)
{
	const struct field *f = field_by_key(FIELD_TABLES(doctor_fields), "waiting_threshold");
	const char *text = g_getenv(THRESHOLD_VARIABLE);

	if (!text || !*text || json_object_get(ctl->options, f->key) ||
	    field_parse(f, text, NULL, ctl->options, err))
		return true;
	g_prefix_error(err, THRESHOLD_VARIABLE ": ");
	return false;
}

static bool
run_doctor(struct ctl *ctl, GError **err)
{
	g_autoptr(GError) error = NULL;

	if (!threshold_from_env(ctl, err))
		return false;

	json_t *result = client_query(&ctl->client, "doctor", ctl->options, &error);
	if (!result)
		result = json_pack("{sb s[o]}", "ok", false, "checks",
		    check_new("supervisor", "fail", error->message));
	ctl->status = !get_bool(result, "ok");
	return show_result(ctl, result, show_checks);
}

const struct command cmd_doctor = {
	.name = "doctor",
	.group = GROUP_DIAGNOSIS,
	.summary = "check the supervisor, store, workers and queues",
	.details = "Each finding ends with the command that fixes it. Exits 1 if a check fails.",
	.example = "droverctl doctor",
	.options = FIELD_TABLES(doctor_fields),
	.run = run_doctor,
};
