/* The send command, which gives a job the event that it awaits or will await. */
#include <errno.h>
#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/job_ids.h"
#include "ctl/ui/output.h"
#include "proto/job.h"
#include "proto/requests.h"

static const struct field file_fields[] = {
	{ "file", FIELD_TEXT, "FILE|-", "read the value from here", .min = 1 },
	{ 0 },
};

/* Reads one byte more than a value may have, so that the supervisor refuses a longer one. */
static json_t *
read_value(const char *path, GError **err)
{
	FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "re");
	g_autofree char *data = g_malloc(PARAMS_MAX + 1);
	size_t len = file ? fread(data, 1, PARAMS_MAX + 1, file) : 0;
	bool ok = (file && !ferror(file)) ||
	    fail(err, ERR_INVALID, "cannot read %s: %s", path, g_strerror(errno));

	if (file && file != stdin)
		fclose(file);
	return ok ? value_bytes(data, len) : NULL;
}

static void
show_sent(struct ctl *ctl, const json_t *result)
{
	print_line("sent %s to job %" PRId64 "; it is %s", ctl_operand(ctl, 1),
	    get_int(result, "id", 0), get_str(result, "state"));
}

static bool
run_send(struct ctl *ctl, GError **err)
{
	const char *path = get_str(ctl->options, "file"), *text = ctl_operand(ctl, 2);

	if (path && text)
		return ctl_usage_error(ctl, err, "give a VALUE or --file, not both");
	if (!parse_job_id(ctl, err) ||
	    !field_parse(&step_name_fields[0], ctl_operand(ctl, 1), NULL, ctl->options, err))
		return false;

	json_t *value = path ? read_value(path, err) : value_str(text);

	if (!value)
		return false;
	json_object_del(ctl->options, "file");
	json_object_set_new(ctl->options, "value", value);
	return show_result(ctl, client_change(&ctl->client, "send", ctl->options, err), show_sent);
}

const struct command cmd_send = {
	.name = "send",
	.group = GROUP_WORKFLOWS,
	.summary = "send a job the event that it awaits",
	.usage = "ID NAME [VALUE]\nID NAME --file FILE|-",
	.details =
	    "An event that comes before the job's \"await\" is kept. Only the first of a name "
	    "is accepted.",
	.example = "droverctl send 42 paid 'receipt 1907'",
	.options = FIELD_TABLES(file_fields),
	.min_operands = 2,
	.max_operands = 3,
	.if_too_many = "quote a value of several words",
	.operand = OPERAND_JOB,
	.run = run_send,
};
