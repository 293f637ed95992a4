#include "supervisord/diagnosis/service_metrics.h"

#include <inttypes.h>

#include "supervisord/base/prometheus.h"
#include "supervisord/service/report.h"

static int64_t
count_up(const struct service *s)
{
	return service_is_up(s);
}

static int64_t
count_restarts(const struct service *s)
{
	return s->restarts;
}

static int64_t
count_crashes(const struct service *s)
{
	return s->crashes;
}

static const struct {
	const char *name, *type, *help;
	int64_t (*count)(const struct service *s);
} per_service[] = {
	{ "service_up", "gauge", "1 if each instance is ready or has exited well.", count_up },
	{ "service_restarts_total", "counter",
	    "Instances started again after they ended by themselves.", count_restarts },
	{ "service_crashes_total", "counter", "Runs that crashed or could not be started.",
	    count_crashes },
};

static void
instance_states(GString *out, const struct service *s)
{
	int counts[SERVICE_STATES] = { 0 };
	const struct service_instance *in;

	EACH (in, s->instances)
		counts[service_instance_state(in)]++;
	for (int state = 0; state < SERVICE_STATES; state++) {
		metric_begin(out, "service_instances", "service", s->name);
		g_string_append_printf(
		    out, ",state=\"%s\"} %d\n", service_state_names[state], counts[state]);
	}
}

void
service_metrics(GString *out)
{
	const struct service *s;

	if (services->len == 0)
		return;
	metric_heading(
	    out, "service_instances", "gauge", "Instances of services on this host, by state.");
	EACH (s, services)
		instance_states(out, s);
	for (size_t i = 0; i < G_N_ELEMENTS(per_service); i++) {
		metric_heading(out, per_service[i].name, per_service[i].type, per_service[i].help);
		EACH (s, services) {
			metric_begin(out, per_service[i].name, "service", s->name);
			g_string_append_printf(out, "} %" PRId64 "\n", per_service[i].count(s));
		}
	}
}
