#include "supervisord/base/request.h"
#include "supervisord/base/log.h"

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
