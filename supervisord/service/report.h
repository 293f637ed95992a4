/* The state of the services, for `service list`, status, doctor, the metrics and the alerts. */
#pragma once

#include "supervisord/service/service.h"

/* A service has the state of whichever of its instances comes last here. */
enum service_state {
	SERVICE_STOPPED,
	SERVICE_EXITED,
	SERVICE_RUNNING,
	SERVICE_WAITING,
	SERVICE_STARTING,
	SERVICE_STOPPING,
	SERVICE_BACKOFF,
	SERVICE_FAILED,
	SERVICE_STATES
};

extern const char *const service_state_names[SERVICE_STATES];

enum service_state service_instance_state(const struct service_instance *in);
enum service_state service_state(const struct service *s);

/* Why it is not running, or why it last crashed; or NULL. */
char *service_instance_error(const struct service_instance *in);

/* Why its output is being lost, or NULL. */
const char *service_instance_log_error(const struct service_instance *in);

/*
 * Whether it has failed, or is crashing repeatedly.  If that will end by itself, provided that the
 * present run lasts, *until is set to when.
 */
bool service_instance_is_down(const struct service_instance *in, int64_t *until);

/* A sentence about such an instance, with its service's name and the cause. */
char *service_instance_problem(const struct service_instance *in);

json_t *service_to_json(const struct service *s);
json_t *services_to_json(void);
