#include "supervisord/control/access.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/results.h"
#include "supervisord/dispatch/secret.h"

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
	if (flags & METHOD_ATTEMPT)
		return check_own_attempt(peer, args, secret, err);
	if (flags & METHOD_OWNER)
		return fail(err, ERR_FORBIDDEN,
		    "%s is only for the supervisor's user and root, and you are %s; use sudo",
		    method, peer->user);
	return fail(err, ERR_FORBIDDEN,
	    "user %s has no permission for %s; run as the supervisor's user, or join its "
	    "socket-group",
	    peer->user, method);
}
