/* doctor's check of this host's services. */
#include "lib/base/text.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/service/report.h"

/* Returns whether it found something. */
static bool
check_instance(struct check *c, const struct service_instance *in)
{
	const char *name = in->service->name, *ctl = local_host()->ctl;
	enum service_state state = service_instance_state(in);
	bool down = service_instance_is_down(in, NULL);

	if (down || (state == SERVICE_BACKOFF && in->error)) {
		g_autofree char *problem = service_instance_problem(in);

		check_add(c, down ? STATUS_FAIL : STATUS_WARN,
		    "%s; to see why: %s service logs %s; once it is fixed: %s service start %s",
		    problem, ctl, name, ctl, name);
	} else if (state == SERVICE_WAITING || in->dead_keeper) {
		g_autofree char *why = service_instance_error(in);

		check_add(c, STATUS_WARN, "service %s %s", name, why);
	} else if (service_instance_log_error(in)) {
		check_add(c, STATUS_WARN,
		    "the output of service %s is being lost: %s; check that file's owner and its "
		    "disk's space, or set log",
		    name, service_instance_log_error(in));
	} else {
		return false;
	}
	return true;
}

void
check_services(struct check *c)
{
	int counts[SERVICE_STATES] = { 0 };
	g_autoptr(GString) summary = g_string_new(NULL);
	const struct service *s;
	const struct service_instance *in;

	EACH (s, services) {
		counts[service_state(s)]++;
		EACH (in, s->instances)
			if ((service_instance_is_wanted(in) || in->dead_keeper) &&
			    check_instance(c, in))
				break;
	}
	c->has_own_event = true;
	for (int state = SERVICE_STATES; state-- > 0;)
		if (counts[state])
			g_string_append_printf(summary, "%s%d %s", summary->len ? ", " : "",
			    counts[state], service_state_names[state]);
	if (!c->lines && summary->len)
		check_add(c, STATUS_OK, "%s", summary->str);
}
