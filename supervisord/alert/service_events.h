/* The event service_down, for pools and services.  For the loop's thread. */
#pragma once

/* Call it at the start, and when the alerts have changed. */
void service_events_configure(void);

/* Call it at least once a second. */
void service_events_poll(void);

/* A pool has reached max-crashes, and the supervisor is about to stop. */
void alert_pool_gave_up(void);

void service_events_close(void);
