/* doctor */
#include <string.h>

#include "ctl/common/call.h"
#include "ctl/ui/views.h"
#include "proto/doctor.h"
#include "proto/requests.h"

#define THRESHOLD_VARIABLE "DROVER_QUEUE_WAITING_THRESHOLD"
#define MESSAGE_COLUMN 6

void
check_print(const json_t *check)
{
	const char *status = get_str(check, "status"), *message = get_str(check, "message");
	g_autofree char *label = g_strdup_printf("%-*.4s", MESSAGE_COLUMN, status ? status : "");
	g_autofree char *name = text_escape(get_str(check, "name"));
	g_autoptr(GString) out = g_string_new(NULL);

	paint(out, state_colour(status), label);
	paint(out, BOLD, name);
	fputs(out->str, stdout);
	if (str_is(check, "status", "ok") && message && !strchr(message, '\n')) {
		print_line(": %s", message);
	} else {
		putchar('\n');
		print_indented(MESSAGE_COLUMN, message);
	}
}

static void
show_checks(struct ctl *ctl, const json_t *result)
{
	json_t *check;
	size_t i;

	json_array_foreach (json_object_get(result, "checks"), i, check)
		check_print(check);
}

static bool
take_threshold(struct ctl *ctl, GError **err)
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

	if (!take_threshold(ctl, err))
		return false;

	json_t *result = call_query(ctl, "doctor", ctl->options, &error);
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
	.details = "Each finding ends with the command that mends it. Exits 1 if a check fails.",
	.example = "droverctl doctor",
	.options = FIELD_TABLES(doctor_fields),
	.run = run_doctor,
};
