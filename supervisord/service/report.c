#include "supervisord/service/report.h"

#include "lib/base/clock.h"

#define REPEATED_CRASHES 3
#define RECOVERY_MARGIN (5 * SECOND)

const char *const service_state_names[SERVICE_STATES] = {
	[SERVICE_STOPPED] = "stopped",
	[SERVICE_EXITED] = "exited",
	[SERVICE_RUNNING] = "running",
	[SERVICE_WAITING] = "waiting",
	[SERVICE_STARTING] = "starting",
	[SERVICE_STOPPING] = "stopping",
	[SERVICE_BACKOFF] = "backoff",
	[SERVICE_FAILED] = "failed",
};

enum service_state
service_instance_state(const struct service_instance *in)
{
	if (service_instance_is_ready(in))
		return SERVICE_RUNNING;
	if (in->dead_keeper)
		return SERVICE_STOPPING;
	if (in->stage != STAGE_ENDED)
		return in->keeper->stop_sent ||
			(in->stage != STAGE_ASKED && in->keeper->run.stopping) ?
		    SERVICE_STOPPING :
		    SERVICE_STARTING;
	if (!service_instance_is_wanted(in))
		return SERVICE_STOPPED;
	if (in->end != END_NONE)
		return in->end == END_FAILED ? SERVICE_FAILED : SERVICE_EXITED;
	if (!in->has_run && service_awaited(in->service))
		return SERVICE_WAITING;
	return in->start_at > steady_now() ? SERVICE_BACKOFF : SERVICE_STARTING;
}

enum service_state
service_state(const struct service *s)
{
	enum service_state state = SERVICE_STOPPED;
	const struct service_instance *in;

	EACH (in, s->instances) {
		enum service_state own = service_instance_state(in);

		state = MAX(state, own);
	}
	return state;
}

char *
service_instance_error(const struct service_instance *in)
{
	const struct service *awaited = service_awaited(in->service);

	if (in->dead_keeper)
		return g_strdup("waits for the end of the processes that its dead keeper left");
	if (awaited && service_instance_state(in) == SERVICE_WAITING)
		return g_strdup_printf("waits for %s (%s)", awaited->name,
		    service_state_names[service_state(awaited)]);
	if (in->stage == STAGE_READY && service_instance_crashes(in) == 0)
		return g_strdup(service_instance_log_error(in));
	return g_strdup(in->error);
}

const char *
service_instance_log_error(const struct service_instance *in)
{
	return in->keeper ? in->keeper->run.log_error : NULL;
}

/* It has recovered once it has outlived the run that crashed by a good margin. */
bool
service_instance_is_down(const struct service_instance *in, int64_t *until)
{
	if (!service_instance_is_wanted(in) || in->end != END_NONE)
		return service_instance_is_wanted(in) && in->end == END_FAILED;
	if (in->brief_crashes < REPEATED_CRASHES || in->stage != STAGE_READY)
		return in->brief_crashes >= REPEATED_CRASHES;

	int64_t margin = MIN(in->service->config->stable_after, RECOVERY_MARGIN);
	int64_t recovers_at = in->keeper->run.began +
	    MIN(service_healthy_after(in->service), 2 * in->last_duration + margin);

	if (steady_now() >= recovers_at)
		return false;
	if (until)
		*until = MIN(*until, recovers_at);
	return true;
}

char *
service_instance_problem(const struct service_instance *in)
{
	const struct service *s = in->service;
	GString *text = g_string_new(NULL);

	if (s->instances->len > 1)
		g_string_printf(text, "instance %d of ", in->number);
	g_string_append_printf(text, "service %s ", s->name);
	if (in->brief_crashes > 1)
		g_string_append_printf(text, "%s %d times in a row; the last time, it ",
		    in->end == END_FAILED ? "has failed, after crashing" : "has crashed",
		    in->brief_crashes);
	else if (in->end == END_FAILED)
		g_string_append(text, "has failed: it ");
	g_string_append(text, in->error ? in->error : "was stopped");
	return g_string_free(text, false);
}

static json_t *
instance_to_json(const struct service_instance *in)
{
	const struct run_state *run =
	    in->stage == STAGE_STARTED || in->stage == STAGE_READY ? &in->keeper->run : NULL;
	g_autofree char *error = service_instance_error(in);
	json_t *map = json_object();

	set_int(map, "number", in->number);
	json_object_set_new(map, "pid", run && run->pid ? json_integer(run->pid) : json_null());
	set_str(map, "state", service_state_names[service_instance_state(in)]);
	set_time(map, "started_at", run ? run->started_at : 0);
	set_int(map, "crash_count", service_instance_crashes(in));
	set_str(map, "error", error);
	return map;
}

json_t *
service_to_json(const struct service *s)
{
	json_t *list = json_array();
	const struct service_instance *in;

	EACH (in, s->instances)
		if (service_instance_is_busy(in) ||
		    (s->config && in->number < s->config->instances))
			json_array_append_new(list, instance_to_json(in));
	return json_pack("{so ss so}", "name", value_str(s->name), "state",
	    service_state_names[service_state(s)], "instances", list);
}

json_t *
services_to_json(void)
{
	json_t *list = json_array();
	const struct service *s;

	EACH (s, services)
		if (s->config || service_state(s) != SERVICE_STOPPED)
			json_array_append_new(list, service_to_json(s));
	return list;
}
