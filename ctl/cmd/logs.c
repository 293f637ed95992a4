/* The logs command, which prints a job's output.  The work is done in common/follow.c. */
#include <inttypes.h>
#include <stdio.h>

#include "ctl/common/follow.h"
#include "ctl/common/job_ids.h"
#include "proto/requests.h"

static const struct field follow_fields[] = {
	{ "follow", FIELD_BOOL, NULL, "go on printing until the job has finished", .letter = 'f' },
	{ 0 },
};

/* A word that looks like a number is an id, and any other a name. */
static bool
find_job(struct ctl *ctl, const char *word, int64_t *id, GError **err)
{
	if (word[strspn(word, "+-" G_CSET_DIGITS)] == '\0')
		return parse_id(ctl, word, id, err);

	g_autoptr(json_t) args = json_pack("{so si}", "name", value_str(word), "limit", 1);
	g_autofree char *self = ctl_command_prefix(ctl);

	for (;;) {
		g_autoptr(json_t) page = client_query(&ctl->client, "list", args, err);

		if (!page)
			return false;
		*id = get_int(json_array_get(json_object_get(page, "jobs"), 0), "id", 0);
		if (*id)
			return true;
		if (!get_int(page, "next", 0))
			return fail(
			    err, ERR_NOT_FOUND, "no job is named \"%s\"; see: %s list", word, self);
		set_int(args, "cursor", get_int(page, "next", 0));
	}
}

static bool
run_logs(struct ctl *ctl, GError **err)
{
	guint count = ctl->operands->len;
	g_autofree int64_t *ids = g_new0(int64_t, count);

	for (guint i = 0; i < count; i++)
		if (!find_job(ctl, ctl_operand(ctl, i), &ids[i], err))
			return false;
	for (guint i = 0; i < count; i++) {
		if (count > 1 && !ctl->json)
			fprintf(stderr, "==> job %" PRId64 " <==\n", ids[i]);
		if (!follow_logs(ctl, ids[i], get_int(ctl->options, "attempt", 0),
			get_bool(ctl->options, "follow"), err))
			return false;
	}
	return true;
}

const struct command cmd_logs = {
	.name = "logs",
	.group = GROUP_JOBS,
	.summary = "print a job's output",
	.usage = "ID|NAME... [-f] [--attempt N]",
	.details = "Its stdout goes to stdout and its stderr to stderr, byte for byte. A name "
		   "stands for the latest job of that name.",
	.example = "droverctl logs 42 -f\ndroverctl logs backup",
	.options = FIELD_TABLES(follow_fields, logs_fields),
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.operand = OPERAND_JOB,
	.run = run_logs,
};
