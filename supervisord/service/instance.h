/* Moves one instance of a service from what is so toward what is wanted. */
#pragma once

#include "supervisord/service/service.h"

/* Takes note of what its keeper has reported.  It starts and stops nothing. */
void service_instance_observe(struct service_instance *in);

/*
 * Takes the next step, if there is one, and returns when to call it again if nothing else happens.
 * *spawns is how many keepers may still be started in this turn of the loop.
 */
int64_t service_instance_act(struct service_instance *in, int *spawns);
