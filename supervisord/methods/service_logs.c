/* The method "service.logs".  A log is at a user's path, so it is read off the loop. */
#include "lib/base/clock.h"
#include "proto/files/service_log.h"
#include "supervisord/base/blocking.h"
#include "supervisord/methods/service.h"
#include "supervisord/service/service.h"

#define READ_TIMEOUT (30 * SECOND)

struct reading {
	struct request *req;
	char *target;
	json_t *args; /* a copy, for the other thread */
	json_t *page;
	GError *error;
};

static void
read_page(void *arg)
{
	struct reading *r = arg;

	r->page = service_log_read(r->target, r->args, &r->error);
}

static void
answer(void *arg, const GError *error)
{
	struct reading *r = arg;

	r->req->answer(r->req, error ? NULL : g_steal_pointer(&r->page), error ? error : r->error);
}

static void
reading_free(void *arg)
{
	struct reading *r = arg;

	g_free(r->target);
	json_decref(r->args);
	json_decref(r->page);
	g_clear_error(&r->error);
	g_free(r);
}

void
method_service_logs(struct request *req)
{
	static const struct blocking_type type = { read_page, answer, reading_free };
	g_autoptr(GError) err = NULL;
	const struct service *s = service_find_named(get_str(req->args, "name"), &err);

	if (!s) {
		req->answer(req, NULL, err);
		return;
	}
	struct reading *r = g_new(struct reading, 1);

	*r = (struct reading){ req, service_log_target(s), json_deep_copy(req->args) };
	blocking_call(&type, r->target, READ_TIMEOUT, r);
}
