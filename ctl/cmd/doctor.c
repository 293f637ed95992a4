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

static json_t *
find_check(const json_t *result, const char *name)
{
	json_t *check;
	size_t i;

	json_array_foreach (json_object_get(result, "checks"), i, check)
		if (str_is(check, "name", name))
			return check;
	return NULL;
}

/* Release 0.1, which runs until an upgrade restarts it, has neither that nor services. */
static bool
has_dry_run(struct ctl *ctl)
{
	g_autoptr(json_t) status = client_query(&ctl->client, "status", NULL, NULL);

	return json_object_get(status, "services") != NULL;
}

/*
 * An error in the file harms nothing until the next boot, when nothing starts.  It is found by a
 * dry run, which only those who may see the file can ask for.  If the store is in trouble the disk
 * may hang, and reading the file would hold the report up.
 */
static void
check_file(struct ctl *ctl, const json_t *result)
{
	json_t *check = find_check(result, "supervisor");

	if (!check || !str_is(find_check(result, "store"), "status", "ok") || !has_dry_run(ctl))
		return;

	g_autoptr(GError) why = NULL;
	g_autoptr(json_t) args = json_pack("{sb}", "dry_run", true);
	g_autofree char *self = ctl_command_prefix(ctl);

	json_decref(client_query(&ctl->client, "reload", args, &why));
	if (!g_error_matches(why, DROVER_ERROR, ERR_INVALID))
		return;
	json_object_set_new(check, "message",
	    value_printf("%s\nthe configuration has an error, which the next start would meet: %s; "
			 "once it is fixed: %s reload",
		get_str(check, "message"), why->message, self));
	if (str_is(check, "status", "ok"))
		set_str(check, "status", "warn");
}

static bool
run_doctor(struct ctl *ctl, GError **err)
{
	g_autoptr(GError) error = NULL;

	if (!threshold_from_env(ctl, err))
		return false;

	json_t *result = client_query(&ctl->client, "doctor", ctl->options, &error);
	if (result)
		check_file(ctl, result);
	else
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
