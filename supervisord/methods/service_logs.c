/* The method "service.logs". */
#include "proto/files/service_log.h"
#include "supervisord/methods/read_files.h"
#include "supervisord/methods/service.h"
#include "supervisord/service/service.h"

void
method_service_logs(struct request *req)
{
	g_autoptr(GError) err = NULL;
	const struct service *s = service_find_named(get_str(req->args, "name"), &err);
	g_autofree char *target = s ? service_log_target(s) : NULL;

	if (s)
		answer_from_files(req, service_log_read, target);
	else
		req->answer(req, NULL, err);
}
