#include <unistd.h>

#include "supervisord/base/log.h"
#include "supervisord/base/request.h"

void
request_answer_or_log(struct request *req, json_t *result, const GError *error)
{
	if (req) {
		req->answer(req, result, error);
		return;
	}
	if (error)
		log_error("%s", error->message);
	json_decref(result);
}

bool
peer_is_owner(const struct peer *peer)
{
	static uid_t owner = (uid_t)-1;

	if (owner == (uid_t)-1)
		owner = geteuid();
	return peer->uid == 0 || peer->uid == owner;
}
