/* The event "unhealthy": while an alert asks for it, doctor's checks are run every few seconds. */
#pragma once

void health_watch_start(void);
