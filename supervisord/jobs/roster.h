/* The roster: every host that shares the store, and its workers. */
#pragma once

#include "supervisord/jobs/local_host.h"

struct host {
	const char *name, *node, *version;
	int64_t pid;	      /* of its supervisor; 0 once that has been stopped */
	int64_t heartbeat_at; /* by the store's clock */
	bool alive, is_local;
	const GPtrArray *workers; /* of struct worker_info; empty unless it is alive */
};

struct roster {
	const struct host *begin, *end; /* this host comes first */
};

#define FOR_EACH_HOST(host_, roster) \
	for (const struct host *host_ = (roster)->begin; host_ < (roster)->end; host_++)

/* The result belongs to the transaction. */
const struct roster *roster_read(struct db *db);

/* This host's entry, which borrows from local. */
struct host roster_local_host(local_host_t *local, int64_t now);

/* Workers as a heartbeat stores them for the other hosts' rosters. */
char *roster_encode_workers(const GPtrArray *workers);

/*
 * Fails, naming the host, if one of release 0.1 is alive.  It is for what such a host would undo.
 */
bool roster_check_upgraded(struct db *db, const char *feature, GError **err);
