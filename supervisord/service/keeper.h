/*
 * The actual state: a connection to one drover-serviced, and what it last reported.  Nothing here
 * decides anything.  A keeper is gone when its connection ends.
 */
#pragma once

#include <event2/event.h>

#include "lib/os/proc.h"
#include "proto/service_link.h"
#include "supervisord/pool/liveness.h"

#define NEVER INT64_MAX

struct keeper {
	char *socket_path;
	pid_t pid;     /* 0 until it is known */
	int64_t start; /* as in struct proc */

	/* What it was told. */
	int64_t asked; /* the number of its latest run */
	bool stop_sent, exit_sent;

	/* What it has said. */
	bool answered, gone;
	struct run_state run;

	int fd;
	struct event *readable;
	struct liveness liveness; /* of an answer that is due */
};

/* on_news is called whenever a keeper has reported, or has gone. */
void keepers_init(void (*on_news)(void));

/* Connects to the instance's keeper.  Returns NULL if it has none. */
struct keeper *keeper_adopt(const char *service, int instance);

/* Starts one.  config is NULL if it is only to clean up. */
struct keeper *keeper_start(
    const char *service, int instance, const struct service_config *config, GError **err);

/* Waits until the deadline for the first report of one that was adopted.  It blocks. */
void keeper_await_answer(struct keeper *k, int64_t deadline);

/* Leaves its process running, unless it has gone. */
void keeper_free(struct keeper *k);

/* Whether any process of the service may exist below it. */
bool keeper_is_busy(const struct keeper *k);

/* The run that it was last asked for, or NULL if it has yet to report on that. */
const struct run_state *keeper_run_state(const struct keeper *k);

/* The messages of proto/service_link.h.  Sending a stop or an exit twice does nothing. */
void keeper_define(struct keeper *k, const struct service_config *config);
void keeper_run(struct keeper *k, const char *launch, GHashTable *sockets, int64_t timeout);
void keeper_clean_up(struct keeper *k, pid_t dead_keeper, int64_t start);
void keeper_stop(struct keeper *k, int64_t stop_timeout);
void keeper_signal(struct keeper *k, int sig);
void keeper_check_socket(struct keeper *k);
void keeper_exit(struct keeper *k);

/* Kills it if an answer is overdue, as when a disk hangs.  Returns when to call this again. */
int64_t keeper_watch(struct keeper *k);
