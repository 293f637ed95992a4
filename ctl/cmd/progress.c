/* The progress command, with which a job says how far it has got. */
#include "ctl/common/in_job.h"
#include "ctl/ui/output.h"
#include "proto/requests.h"

static bool
parse_counts(struct ctl *ctl, const char *text, GError **err)
{
	static const char *const keys[] = { "done", "total" };
	g_auto(GStrv) numbers = g_strsplit(text, "/", G_N_ELEMENTS(keys));
	bool ok = numbers[0] != NULL;

	for (size_t i = 0; ok && i < G_N_ELEMENTS(keys) && numbers[i]; i++)
		ok = field_parse(field_by_key(FIELD_TABLES(progress_fields), keys[i]),
		    g_strstrip(numbers[i]), NULL, ctl->options, NULL);
	return ok ||
	    ctl_usage_error(
		ctl, err, "\"%s\" is not DONE/TOTAL in whole numbers, as in 3/10", text);
}

static bool
run_progress(struct ctl *ctl, GError **err)
{
	const char *counts = ctl_operand(ctl, 0);
	g_autoptr(GError) error = NULL;

	if (!counts && !get_str(ctl->options, "message"))
		return ctl_usage_error(ctl, err, "give DONE/TOTAL, -m TEXT or both");
	if ((counts && !parse_counts(ctl, counts, err)) ||
	    !identify_attempt(ctl->options, "progress", err))
		return false;

	g_autoptr(json_t) result = client_query(&ctl->client, "progress", ctl->options, &error);

	/* The job is not to fail, or to wait, because its supervisor is restarting. */
	if (error && error->code != ERR_NOT_RUNNING && error->code != ERR_STORE_UNAVAILABLE) {
		g_propagate_error(err, g_steal_pointer(&error));
		return false;
	}
	if (ctl->json) {
		g_autoptr(json_t) value = json_pack("{sb}", "reported", result != NULL);

		print_json(value);
	}
	return true;
}

const struct command cmd_progress = {
	.name = "progress",
	.group = GROUP_WORKFLOWS,
	.summary = "in a job: say how far it has got",
	.usage = "[DONE/TOTAL] [-m TEXT]",
	.details = "get, list and top show it. Report as often as you like: at most two reports a "
		   "second are stored, and always the last.",
	.example = "droverctl progress 40/250 -m 'resizing photos'",
	.options = FIELD_TABLES(progress_fields),
	.max_operands = 1,
	.if_too_many = "a message goes after -m",
	.run = run_progress,
};
