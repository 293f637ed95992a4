#include "supervisord/control/access.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "proto/job.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/results.h"
#include "supervisord/dispatch/secret.h"
#include "supervisord/jobs/run_as.h"

/* The worker of a pool with a user that the peer is, or was started by; or NULL. */
static const struct process *
worker_of(const struct peer *peer)
{
	if (peer->worker)
		return pool_user(peer->worker->process) ? peer->worker->process : NULL;
	return pool_find_launched(peer->pid, peer->uid);
}

static bool
check_own_attempt(const struct peer *peer, const json_t *args, const char *secret, GError **err)
{
	struct attempt_id id = report_attempt_id(args);
	struct attempt *a = attempt_find(id.job, id.number);

	if (!recovery_has_run())
		return fail(
		    err, ERR_STORE_UNAVAILABLE, "the store has not been read yet; try again");
	if (secret && secret_matches(secret, id))
		return (a && a->job) ||
		    fail(err, ERR_WRONG_STATE,
			"attempt %" PRId64 " of job %" PRId64 " is not running", id.number, id.job);
	if (a && a->job && !a->process && pool_missing() > 0 && worker_of(peer))
		return fail(err, ERR_NOT_RUNNING, "its worker has not reconnected yet; try again");
	return (a && a->job && a->process && a->process == worker_of(peer)) ||
	    fail(err, ERR_FORBIDDEN,
		"user %s may do this only from inside a job, and for that job's own attempt",
		peer->user);
}

static bool
is_task_of_same_user(const struct attempt *parent, const char *task)
{
	const char *user = parent->run_as ?
	    parent->run_as :
	    task_user(local_host(), need_of_lane(&parent->job->lane).task);

	if (!task || !user)
		return false;
	if (task_user(local_host(), task))
		return g_str_equal(task_user(local_host(), task), user);
	return parent->run_as && parent->worker &&
	    g_strv_contains((const char *const *)parent->worker->info->tasks, task);
}

static bool
check_child(const json_t *spec, GError **err)
{
	struct attempt_id parent = report_attempt_id(spec);

	if (!is_task_of_same_user(attempt_find(parent.job, parent.number), job_task(spec)))
		return fail(err, ERR_FORBIDDEN,
		    "the children of a job with a user must be tasks of the same user");
	/* Limits go by name, so another name would reach other jobs. */
	if (get_str(spec, "name") && !str_is(spec, "name", job_task(spec)))
		return fail(err, ERR_FORBIDDEN,
		    "a job with a user cannot give its child another name than its task's");
	for (const struct field *f = job_fields; f->key; f++) {
		if ((f->flags & JOB_FIELD_SELF_CONTAINED) || !json_object_get(spec, f->key))
			continue;

		g_autofree char *option = field_option(f);

		return fail(err, ERR_FORBIDDEN,
		    "a job with a user cannot give its child --%s; set that in the child's [task]",
		    option);
	}
	return true;
}

bool
access_check(
    const char *method, unsigned flags, const struct peer *peer, json_t *args, GError **err)
{
	g_autofree char *secret = g_strdup(get_str(args, "secret"));

	if (secret)
		json_object_del(args, "secret");
	if (peer_is_owner(peer) || (peer->in_group && !(flags & METHOD_OWNER)))
		return true;
	if ((flags & METHOD_WORKER) && worker_of(peer))
		return true;
	if ((flags & METHOD_ATTEMPT) && !(flags & METHOD_CHILD))
		return check_own_attempt(peer, args, secret, err);
	if ((flags & METHOD_CHILD) && get_str(args, "child"))
		return check_own_attempt(peer, args, secret, err) && check_child(args, err);
	if (flags & METHOD_OWNER)
		return fail(err, ERR_FORBIDDEN,
		    "%s is only for the supervisor's user and root, and you are %s; use sudo",
		    method, peer->user);
	return fail(err, ERR_FORBIDDEN,
	    "user %s has no permission for %s; run as the supervisor's user, or join its "
	    "socket-group",
	    peer->user, method);
}
