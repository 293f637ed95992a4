#include "supervisord/remote/rights.h"

#include "lib/base/error.h"
#include "supervisord/base/token.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/token_bounds.h"
#include "supervisord/remote/subjects.h"
#include "supervisord/remote/worker_rights.h"

bool
rights_check_role(
    const char *method, struct remote_rights rights, const struct peer *peer, GError **err)
{
	const struct token *t = peer->token;

	if (rights.roles & (t ? 1U << t->role : FOR_SIGNED))
		return true;
	if (!t)
		return fail(err, ERR_UNAUTHORIZED, "%s needs a token", method);
	if (!rights.roles)
		return fail(err, ERR_FORBIDDEN,
		    "no token may call %s; it is for the supervisor's own host", method);
	return fail(err, ERR_FORBIDDEN, "token %s has the role %s, which may not call %s", t->name,
	    role_names[t->role], method);
}

/* Each of these checks what it can at once, and notes in s what only the store can tell. */
typedef bool subject_check(
    struct request *req, const struct token *t, struct subjects *s, GError **err);

static bool
check_everything(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	return !token_is_bounded(t) ||
	    fail(err, ERR_FORBIDDEN,
		"%s is about all tasks and queues, and token %s is only for some", req->method,
		t->name);
}

static bool
check_commands(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	if (t->allow_shell_jobs)
		return check_everything(req, t, s, err);
	return fail(
	    err, ERR_FORBIDDEN, "%s needs a token made with --allow-shell-jobs", req->method);
}

/* A token with one task or one queue need not name it. */
static const char *
narrow_filter(json_t *args, const char *key, char **allowed)
{
	if (!get_str(args, key) && allowed[0] && !allowed[1])
		set_str(args, key, allowed[0]);
	return get_str(args, key);
}

static bool
check_filter(struct request *req, const struct token *t, GError **err)
{
	static const char *const need_no_filter[] = { "list", "count", "failures", NULL };

	if (t->role == ROLE_SUBMIT)
		return fail(err, ERR_FORBIDDEN,
		    "token %s has the role submit, so it must name its jobs by id", t->name);
	if (!token_is_bounded(t))
		return true;
	/* What is added here must not turn a request that chose no job into one for them all. */
	if (!filter_given(req->args) && !get_bool(req->args, "all") &&
	    !g_strv_contains(need_no_filter, req->method))
		return fail(err, ERR_INVALID, "no jobs were chosen; give ids or a filter");
	if (token_check_queue(t, narrow_filter(req->args, "queue", t->queues), err) &&
	    token_check_task(t, narrow_filter(req->args, "task", t->tasks), err))
		return true;
	g_prefix_error(err, "the filters must name a queue and a task that the token has: ");
	return false;
}

static bool
check_jobs(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	const char *destination = get_str(req->args, "set_queue");

	if (destination && !token_check_queue(t, destination, err))
		return false;
	if (get_bool(req->args, "dependents") && token_is_bounded(t))
		return check_everything(req, t, s, err);
	if (!json_object_get(req->args, "id") && !json_object_get(req->args, "ids"))
		return check_filter(req, t, err);
	subjects_add_jobs(s, json_object_get(req->args, "id"));
	subjects_add_jobs(s, json_object_get(req->args, "ids"));
	return true;
}

static bool
check_job_or_all(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	return (json_object_get(req->args, "id") ? check_jobs : check_everything)(req, t, s, err);
}

static bool
check_attempt(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	if (t->role == ROLE_OPERATE) {
		subjects_add_jobs(s, json_object_get(req->args, "id"));
		return true;
	}
	return token_holds_attempt(t, req->args) ||
	    fail(err, t->role == ROLE_WORK ? ERR_WRONG_STATE : ERR_FORBIDDEN,
		"no worker with token %s is running that attempt", t->name);
}

static bool
check_new_job(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	bool is_child = json_object_get(req->args, "child");

	if (t->role == ROLE_WORK && !is_child)
		return fail(err, ERR_FORBIDDEN,
		    "token %s has the role work, so it may submit only children of its jobs",
		    t->name);
	subjects_add_jobs(s, json_object_get(req->args, "after"));
	return (!is_child || check_attempt(req, t, s, err)) &&
	    (g_str_equal(req->method, "hook") || token_check_options(t, req->args, err));
}

static bool
check_queue(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	return *t->tasks ? check_everything(req, t, s, err) :
			   token_check_queue(t, get_str(req->args, "queue"), err);
}

static bool
check_schedule(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	s->schedule = get_str(req->args, "name");
	s->may_be_new = g_str_equal(req->method, "schedule.set");
	return token_check_options(t, req->args, err);
}

static bool
check_hello(struct request *req, const struct token *t, struct subjects *s, GError **err)
{
	return remote_hello_check(t, req->args, err);
}

static subject_check *const checks[] = {
	[ABOUT_EVERYTHING] = check_everything,
	[ABOUT_JOBS] = check_jobs,
	[ABOUT_JOB_OR_ALL] = check_job_or_all,
	[ABOUT_NEW_JOB] = check_new_job,
	[ABOUT_QUEUE] = check_queue,
	[ABOUT_SCHEDULE] = check_schedule,
	[ABOUT_COMMANDS] = check_commands,
	[ABOUT_ATTEMPT] = check_attempt,
	[ABOUT_HELLO] = check_hello,
};

void
rights_call(struct request *req, enum subject subject, method_fn *method)
{
	const struct token *t = req->peer->token;
	g_autoptr(GError) err = NULL;
	struct subjects s = { 0 };

	if (subject == ABOUT_RESULT && req->peer->worker && !token_holds_attempt(t, req->args))
		req->answer(req, json_object(), NULL);
	else if (t && checks[subject] && !checks[subject](req, t, &s, &err))
		req->answer(req, NULL, err);
	else
		subjects_check(&s, req, method);
	json_decref(s.jobs);
}
