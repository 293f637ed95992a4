/* The wanted state: each pool has seats, and each seat a worker or a time to start one. */
#pragma once

#include "supervisord/pool/process.h"

struct seat {
	struct pool *pool;
	struct process *process;
	struct event *timer;
	int64_t since;	 /* when its process started */
	int64_t backoff; /* the length of the wait that it is in */
	int crashes;	 /* in a row */
	bool used;
	char *last_error;
};

struct pool {
	char *name;
	json_t *spec;
	GPtrArray *seats;
	int64_t restarts, crashes;
};

extern struct staff {
	struct event_base *base;
	const char *dir, *workerd;
	void (*give_up)(void);
	GPtrArray *pools;
	bool held; /* no worker is to start */
} staff;

struct seat *seat_new(struct pool *pool);
void seat_free(void *arg);
void seat_fill_in(struct seat *seat, int64_t wait);
void seat_drain(struct seat *seat);	   /* lets its worker go, if it has one */
int seat_crashes(const struct seat *seat); /* in a row; a stable run has wiped them out */

void seat_on_retiring(struct process *p);
void seat_on_exited(struct process *p, int status);
