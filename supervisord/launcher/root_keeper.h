/*
 * A root keeper looks after one run of a section.  The keeper that asked for the run may not signal
 * another user's processes, so this does it on its behalf.
 */
#pragma once

#include "supervisord/launcher/child.h"

/* Speaks the protocol of proto/launch.h on the connection, until no process of the run is left. */
void root_keeper_run(int connection, const struct run_plan *plan);

void send_reply(int connection, const struct launch_reply *reply);
