#include "supervisord/jobs/token_bounds.h"

#include "lib/base/error.h"
#include "proto/job.h"
#include "supervisord/jobs/need.h"
#include "supervisord/jobs/task_defaults.h"
#include "supervisord/jobs/transition.h"

static bool
chooses_what_runs(const struct field *f)
{
	if (g_str_equal(f->key, "task"))
		return false;
	/* A path lock is resolved on the host, and so would tell which paths exist there. */
	return job_field_needs_shell(f) || g_str_equal(f->key, "lock_path") ||
	    (f->flags & (JOB_FIELD_GROUP_ACTION | JOB_FIELD_HOW_IT_RUNS | JOB_FIELD_HTTP_ONLY));
}

bool
token_check_options(const struct token *t, const json_t *given, GError **err)
{
	for (const struct field *f = job_fields; f->key && !t->allow_shell_jobs; f++)
		if (json_object_get(given, f->key) && chooses_what_runs(f))
			return fail(err, ERR_FORBIDDEN,
			    "token %s may run tasks only as they are defined, so it cannot set "
			    "\"%s\"; that needs a token made with --allow-shell-jobs",
			    t->name, f->key);
	if (get_str(given, "after_tag") && !token_is_unrestricted(t))
		return fail(err, ERR_FORBIDDEN,
		    "a tag may be on anyone's jobs, so token %s cannot use after_tag; give ids in "
		    "\"after\"",
		    t->name);
	return true;
}

static bool
check_place(const struct token *t, const char *task, const json_t *spec, GError **err)
{
	const char *queue = get_str(spec, "queue");

	return token_check_task(t, task, err) &&
	    token_check_queue(t, queue ? queue : get_str(job_defaults(), "queue"), err);
}

bool
token_check_new_job(const struct token *t, local_host_t *local, const json_t *given,
    const json_t *spec, GError **err)
{
	const char *on_failure = get_str(given, "on_failure");
	g_autoptr(json_t) defaults = on_failure ? task_defaults_for(local, on_failure) : NULL;

	if (!check_place(t, job_task(given), spec, err))
		return false;
	if (!on_failure || check_place(t, on_failure, defaults, err))
		return true;
	g_prefix_error(err, "on_failure: ");
	return false;
}

bool
token_covers_lane(const struct token *t, const struct lane *lane)
{
	return token_check_queue(t, lane->queue, NULL) &&
	    token_check_task(t, need_of_lane(lane).task, NULL);
}

bool
token_check_debounce(const struct token *t, const struct job *job, GError **err)
{
	struct need need = need_of_lane(&job->lane);
	bool is_plain_task = need.kind == NEED_TASK && !need.shell_jobs;

	return (token_covers_lane(t, &job->lane) && (is_plain_task || t->allow_shell_jobs)) ||
	    fail(err, ERR_FORBIDDEN,
		"this would replace the params of a job that token %s could not have submitted; "
		"give another debounce_key",
		t->name);
}

bool
token_check_scheduled_debounce(const struct token *t, GError **err)
{
	return (token_is_unrestricted(t) && t->allow_shell_jobs) ||
	    fail(err, ERR_FORBIDDEN,
		"token %s cannot schedule a job that is debounced, which may replace the params of "
		"anyone's; set this schedule with droverctl",
		t->name);
}

char *
token_own_key(const struct token *t, const char *key)
{
	if (!key || !t || token_is_unrestricted(t))
		return g_strdup(key);
	return g_strconcat(t->user, ":", key, NULL);
}
