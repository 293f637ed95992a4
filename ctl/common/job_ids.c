#include "ctl/common/job_ids.h"
#include "proto/requests.h"

bool
parse_id(const struct ctl *ctl, const char *word, int64_t *id, GError **err)
{
	gint64 n = 0;

	if (g_ascii_string_to_signed(word, 10, 1, INT64_MAX, &n, NULL)) {
		*id = n;
		return true;
	}

	g_autofree char *self = ctl_command_prefix(ctl);

	return fail(err, ERR_INVALID,
	    "\"%s\" is not a job id, which is a whole number from 1; find it with: %s list", word,
	    self);
}

bool
parse_job_id(struct ctl *ctl, GError **err)
{
	int64_t id = 0;

	if (!parse_id(ctl, ctl_operand(ctl, 0), &id, err))
		return false;
	set_int(ctl->options, "id", id);
	return true;
}

bool
parse_job_ids(struct ctl *ctl, GError **err)
{
	json_t *ids = json_array();

	json_object_set_new(ctl->options, "ids", ids);
	for (unsigned i = 0; i < ctl->operands->len; i++) {
		int64_t id = 0;

		if (!parse_id(ctl, ctl_operand(ctl, i), &id, err))
			return false;
		json_array_append_new(ids, json_integer(id));
	}
	return true;
}

bool
parse_job_ids_or_filters(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) filters = ctl_options_in(ctl, filter_fields);
	bool has_all = field_by_key(ctl->command->options, "all") != NULL;
	const char *ways = has_all ? "job ids, filters such as --name, or --all" :
				     "job ids, or filters such as --name";
	int given = (ctl->operands->len > 0) + (json_object_size(filters) > 0) +
	    get_bool(ctl->options, "all");

	if (given == 0)
		return ctl_usage_error(ctl, err, "which jobs? Give %s", ways);
	if (given > 1)
		return ctl_usage_error(ctl, err, "choose jobs in one way only: %s", ways);
	return ctl->operands->len == 0 || parse_job_ids(ctl, err);
}
