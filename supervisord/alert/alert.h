/*
 * Alerts.  An event takes this way:
 *
 *   job_events.c, schedule_events.c   describe it, in the transaction that makes it true
 *   service_events.c, condition.c     or on the loop, if it is a state that the loop observes
 *   events.c, problems.c              record it, once, for each alert that any host has for it
 *   gather.c                          makes a message of it, or a summary of a burst
 *   outbox.c, outgoing.c              keep that in the store until some host has delivered it
 *   delivery.c                        starts a courier, a process that makes one try
 *
 * So an event is neither lost nor doubled by a crash or by other hosts, and needs no worker.  When
 * the store is the problem, condition.c hands the alert to direct.c instead.  Nothing waits for a
 * delivery.  A host with no alert and no mail to send has no timer here, and asks only at its
 * start.
 */
#pragma once

#include "supervisord/config/section.h"

void alerts_init(const char *workerd, const struct config_file *file); /* before the store opens */
void alerts_start(void);					       /* and after */
void alerts_reconfigure(const struct config_file *file);

/* Tries again at once what could not be delivered. */
void alerts_retry_now(void);

/* Before an exit or an exec: gives deliveries a moment to finish, and then calls back. */
void alerts_quiesce(void (*done)(void));
void alerts_close(void); /* before the store */
void alerts_free(void);	 /* after it */
