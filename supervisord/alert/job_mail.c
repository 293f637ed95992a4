#include "supervisord/alert/job_mail.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "supervisord/alert/outbox.h"
#include "supervisord/jobs/local_host.h"

/* The store keeps only the end of each stream, and the rest is in this host's files. */
static void
append_stream(GString *body, const struct output *o, const char *ctl, int64_t job)
{
	if (o->tail_length == 0)
		return;
	if (body->len > 0 && body->str[body->len - 1] != '\n')
		g_string_append_c(body, '\n');
	if (o->total > (int64_t)o->tail_length)
		g_string_append_printf(body,
		    "[%" PRId64 " earlier bytes are left out; to see them: %s logs %" PRId64 "]\n",
		    o->total - (int64_t)o->tail_length, ctl, job);
	text_append(body, o->tail, o->tail_length);
}

static bool
is_failure(enum outcome outcome)
{
	return outcome == OUTCOME_FAILED || outcome == OUTCOME_TIMED_OUT ||
	    outcome == OUTCOME_UNRECOVERABLE || outcome == OUTCOME_EVICTED ||
	    outcome == OUTCOME_STALLED;
}

void
mail_output(struct db *db, struct finish *f)
{
	const json_t *spec = job_spec(&f->job);
	const char *ctl = local_host_for(db)->ctl;
	bool failed = is_failure(f->outcome);
	g_autoptr(GString) body = g_string_new(NULL);

	if (!failed && str_is(spec, "mail_on", "failure"))
		return;
	append_stream(body, &f->result->out, ctl, f->job.id);
	append_stream(body, &f->result->err, ctl, f->job.id);
	/* Under cron a shell would have said why the program did not start. */
	if (body->len == 0 && failed && !f->result->end.started && f->error)
		g_string_append(body, f->error);
	if (body->len == 0)
		return;

	g_autofree char *command = job_task(spec) ? NULL : job_command_start(spec);

	mail_queue(db, get_str(spec, "mail_to"),
	    db_printf(db, "%s%s on %s (job %" PRId64 ")%s%s", f->job.name, failed ? " failed" : "",
		f->host, f->job.id, command ? ": " : "", command ? command : ""),
	    body->str, body->len);
}
