#include "supervisord/methods/service.h"

#include "lib/base/error.h"
#include "lib/os/signal_name.h"
#include "proto/token.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/state.h"
#include "supervisord/service/operation.h"
#include "supervisord/service/report.h"
#include "supervisord/service/services.h"

void
method_service_list(struct request *req)
{
	req->answer(req, json_pack("{so}", "services", services_to_json()), NULL);
}

static bool
find_targets(const json_t *args, GPtrArray *targets, GError **err)
{
	const json_t *names = json_object_get(args, "names");
	struct service *s;

	if (get_bool(args, "all") == (json_array_size(names) > 0))
		return fail(err, ERR_INVALID, "name some services or give --all, but not both");
	EACH (s, services)
		if (get_bool(args, "all") && s->config && !g_str_equal(s->name, GATEWAY_SERVICE))
			g_ptr_array_add(targets, s);
	for (size_t i = 0; i < json_array_size(names); i++) {
		if (!(s = service_find_named(json_string_value(json_array_get(names, i)), err)))
			return false;
		if (!g_ptr_array_find(targets, s, NULL))
			g_ptr_array_add(targets, s);
	}
	return true;
}

static void
operate(struct request *req, enum verb verb, const char *event)
{
	g_autoptr(GPtrArray) targets = g_ptr_array_new();
	g_autoptr(GError) err = NULL;
	const struct service *s;

	if (!supervisor_is_serving(&err) || !find_targets(req->args, targets, &err)) {
		req->answer(req, NULL, err);
		return;
	}
	if (event)
		EACH (s, targets)
			audit(AUDIT_SUPERVISOR, event, req->peer,
			    A_FIELDS(A_STR("service", s->name)));
	operation_begin(req, verb, targets);
	services_wake();
}

void
method_service_start(struct request *req)
{
	operate(req, VERB_START, "service_start_requested");
}

void
method_service_stop(struct request *req)
{
	operate(req, VERB_STOP, "service_stop_requested");
}

void
method_service_restart(struct request *req)
{
	operate(req, VERB_RESTART, "service_restart_requested");
}

void
method_service_wait(struct request *req)
{
	operate(req, VERB_WAIT, NULL);
}

static json_t *
signal_service(const struct request *req, GError **err)
{
	const struct service *s = service_find_named(get_str(req->args, "name"), err);
	int sig = s ? signal_by_name(get_str(req->args, "signal"), err) : 0;
	g_autoptr(json_t) pids = json_array();
	const struct service_instance *in;

	if (!sig)
		return NULL;
	EACH (in, s->instances) {
		if (in->stage == STAGE_STARTED || in->stage == STAGE_READY) {
			keeper_signal(in->keeper, sig);
			json_array_append_new(pids, json_integer(in->keeper->run.pid));
		}
	}
	if (json_array_size(pids) == 0) {
		fail(err, ERR_WRONG_STATE, "service %s has no process (%s); start it first",
		    s->name, service_state_names[service_state(s)]);
		return NULL;
	}
	audit(AUDIT_SUPERVISOR, "service_signalled", req->peer,
	    A_FIELDS(A_STR("service", s->name), A_INT("signal", sig)));
	return json_pack("{ss si sO}", "name", s->name, "signal", sig, "pids", pids);
}

void
method_service_signal(struct request *req)
{
	g_autoptr(GError) err = NULL;
	json_t *result = signal_service(req, &err);

	req->answer(req, result, err);
}
