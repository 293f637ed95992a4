/* A worker's time on one connection, from its hello until the connection or its process ends. */
#pragma once

#include "supervisord/dispatch/workers.h"

/* What a worker is told in answer to its hello and to each heartbeat. */
struct worker_lease {
	int64_t length;	  /* it must end its jobs unless it hears again within this time */
	int64_t interval; /* between heartbeats */
};

void worker_sessions_start(void);
void worker_sessions_reconfigure(void);
void worker_sessions_close(void);

/* Takes over hello.  Answer the hello, and then call worker_session_resume(). */
struct worker *worker_session_open(
    struct peer *peer, struct process *launched, struct worker_info *hello);

/* running is the struct attempt_id of each attempt that it still holds from before. */
void worker_session_resume(struct worker *w, const GArray *running);

struct worker_lease worker_renew_lease(struct worker *w);

/* It has said that it wants no more jobs. */
void worker_session_drain(struct worker *w);

/* Takes what a hello or a heartbeat lists as "unkillable", which may be NULL. */
void worker_session_note_unkillable(struct worker *w, const json_t *list);
