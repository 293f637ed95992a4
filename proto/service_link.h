/*
 * The messages between the supervisor and a service's keeper, drover-serviced.  Each is one packet
 * with a msgpack-RPC notification.  A keeper outlives upgrades of the supervisor, so both sides
 * ignore messages and keys that they do not know.
 *
 * To the keeper:
 *   define    {section}: the service's settings.  Those of its checks, log and stop apply at once.
 *   run       {number, launch, sockets}: start it.  The descriptors of those sockets come too.
 *   clean_up  {number, pid, start}: in place of run; kill what that keeper left when it died
 *   stop      {}
 *   signal    {number}
 *   check_socket  {}: bind its socket again if that was deleted
 *   exit      {}: exit once the service has ended
 *
 * From the keeper, on each connection and at each change:
 *   state     struct run_state, with {sockets} and their descriptors
 */
#pragma once

#include "proto/service.h"
#include "proto/wire.h"

/* The folder, in Drover's directory, where each keeper listens on NAME#INSTANCE.sock. */
#define SERVICES_FOLDER "run/services"

/* A variable by which a service's processes can be found if their keeper dies. */
#define SERVICE_MARKER "DROVER_SERVICE_ID"

#define NO_STATUS (-1)

/* A keeper's latest run.  It owns what it points to. */
struct run_state {
	pid_t keeper_pid;
	int64_t number;	    /* as the supervisor gave it; 0, and ended, before the first */
	char *launch;	    /* the service_launch_digest() that it was started with */
	pid_t pid;	    /* of the main process; 0 if it was never started */
	int64_t started_at; /* by the wall clock */
	int64_t began;	    /* the same, by the steady clock */
	bool ready;	    /* it has been, whether or not it still runs */
	bool stopping;
	bool stop_requested; /* by a supervisor, so that its end is no crash */
	bool ended;	     /* all its processes are gone */
	int64_t duration;    /* once it has ended */
	int status;	     /* of the main process, from wait(2); or NO_STATUS */
	char *error;	     /* why it could not be started, or why the keeper stopped it */
	char *log_error;     /* why its output is being lost */
	char *last_output;   /* once it has ended */
};

char *service_socket_name(const char *service, int instance);

json_t *run_state_to_json(const struct run_state *state);
struct run_state run_state_from_json(const json_t *map);
void run_state_clear(struct run_state *state);

/* Listening sockets, by their addresses.  The table closes a descriptor that it loses. */
GHashTable *socket_table_new(void);
void socket_table_add(GHashTable *table, const char *address, int fd);
int socket_table_get(GHashTable *table, const char *address); /* or -1 */

/* Sends a message without blocking, and takes over the map.  It and the sockets may be NULL. */
bool service_link_send(int fd, const char *method, json_t *map, GHashTable *sockets);

/*
 * Returns 1 with a message, 0 if none has come, or -1 at the end of the connection.  Sockets that
 * come with it are added to the table, unless it has them already.
 */
int service_link_receive(int fd, struct message *msg, GHashTable *table);
