/*
 * The table of worker processes that exist: started by this supervisor, by an earlier one, or by
 * someone else.  An entry stays until its process is dead and so are that process's orphans.
 */
#pragma once

#include <event2/event.h>

#include "lib/os/kill_loop.h"
#include "lib/os/proc.h"
#include "supervisord/pool/liveness.h"

#define WORKER_MARKER "DROVER_WORKER_ID"

/* Sets it to each element of a GPtrArray in turn. */
#define EACH(it, array) \
	for (guint it##_i = 0; it##_i < (array)->len && ((it) = (array)->pdata[it##_i]); it##_i++)

struct process {
	/*
	 * Who it is.  worker_record.c keeps these, and liveness.timeout, for the next supervisor.
	 */
	pid_t pid;     /* 0 if it is in another pid namespace */
	int64_t start; /* as in struct proc */
	char *pool;    /* NULL if Drover did not start it */
	char *user;    /* if not NULL, this process only stands in for one that the launcher runs */
	char *marker;  /* the value of WORKER_MARKER, which its descendants inherit */
	bool own_command; /* it runs its pool's command, and not drover-workerd */
	pid_t hello_pid;  /* who sent worker.hello: itself, or a descendant of its command; or 0 */
	int64_t lease;	  /* the longest that it may have been given */

	/* What is wanted of it. */
	enum {
		WANT_UP,
		WANT_DOWN /* it is to finish its jobs and exit */
	} wanted;
	struct instance *instance; /* its place in a pool; NULL once another is to take that */
	int64_t max_rss;	   /* 0 for no limit */
	int64_t kill_at;	   /* when it is killed if it has not exited, or 0 */

	/* What is so. */
	bool is_child; /* we reap it; any other process is watched through pidfd */
	bool attached; /* it is connected, and has sent worker.hello */
	bool missing;  /* it was connected to the last supervisor, and is not yet back */
	bool has_record;
	bool drain_sent, term_sent, killed, dead;
	char *why_killed;
	int exit_status;
	bool exit_reported;
	struct liveness liveness;

	/* monitor.c's means of watching it. */
	struct event *timer, *exit_event;
	int64_t wake_at;		 /* when the timer is due */
	struct kill_loop *orphan_killer; /* once it is dead */
	int pidfd;
};

extern GPtrArray *processes;

void processes_init(void);
void processes_free(void); /* leaves the processes running */

/* Adds an entry.  The caller says who it is, and then calls monitor_start(). */
struct process *process_new(pid_t pid, int64_t start);
void process_remove(struct process *p);
