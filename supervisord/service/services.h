/*
 * Services: programs that are kept running.
 *
 * Design.  Each instance has a keeper, drover-serviced, which owns its processes and outlives us.
 * The file and the operator only change what is wanted, and a keeper's report only changes what is
 * known.  After any of these, one pass compares the two for every instance and takes the next step.
 * No sequence of steps is remembered, so a new supervisor carries on from wherever the last was.
 *
 *   services.c   this interface, and the pass
 *   operation.c  an operator's request, and when it is done
 *   report.c     states and problems, as users see them
 *   instance.c   one instance's next step
 *   record.c     what is kept for the next supervisor
 *   service.c    the table, with what is wanted
 *   keeper.c     starts a keeper and talks to it
 *   sockets.c    the sockets of "listen"
 *
 * Guarantees.
 * - An instance has one keeper, and is started only when that has reported its last run as over.
 * - If a keeper dies, its successor first kills all that it left.
 * - Nothing is stopped because the supervisor restarts or dies.
 *
 * All of it is for the loop's thread.
 */
#pragma once

#include "lib/os/proc.h"
#include "supervisord/config/config.h"

/*
 * Adopts the last supervisor's keepers.  The callback is for when an essential service has ended
 * for good.  Follow it with services_prepare() and services_configure().
 */
void services_init(void (*on_essential_ended)(const char *service, bool failed));

/* Binds the sockets that the settings need.  If they are not put in force, these close again. */
bool services_prepare(const struct config *config, GError **err);
bool services_try_ports(const struct config *config, GError **err); /* that, for a dry run */
bool service_prepare(const struct service_config *c, GError **err); /* services_prepare() for one */

/*
 * Starts, restarts and stops services to fit, from the loop's next turn on.  They borrow from
 * config until the next call has returned.
 */
void services_configure(const struct config *config);

/* What services_configure() would do.  Each is an array of names, which are borrowed. */
struct service_changes {
	GPtrArray *added, *removed;
	GPtrArray *restarted; /* it is running, and its way of running differs */
	GPtrArray *changed;   /* any other difference */
};

struct service_changes services_compare(const struct config *fresh);
void service_changes_clear(struct service_changes *changes);

/*
 * The callback is told of each service's health as soon as that is known, and of each change.  down
 * is an instance that has failed or is crashing repeatedly, or NULL if the service is up or not
 * wanted.  Setting the callback again has all reported anew.
 */
struct service;
struct service_instance;
typedef void service_health_fn(const struct service *s, const struct service_instance *down);
void services_on_health_change(service_health_fn *callback);

/* Has a pass made in this turn of the loop. */
void services_wake(void);

/*
 * Stops them all, each before those that it comes after.  Returns the longest that this may take.
 */
int64_t services_stop(void (*done)(void));

/* To the instances that are ready, if there is such a service. */
void services_signal(const char *name, int sig);

bool services_has_keeper(pid_t pid);

/* Answers the requests that are waiting.  services_free() leaves the processes as they are. */
void services_close(void);
void services_free(void);
