/*
 * Ends a set of processes without blocking a libevent loop.  It runs a round of KILL (see
 * proctree.h), pauses, and runs another, until nothing is left; then it calls back.  The pause
 * grows from 1 ms to 1 s, so a process that cannot die yet, as on a hung disk, costs little.  The
 * loop never gives up.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct kill_loop_ops {
	/* Kills what it finds, and returns true if it found nothing. */
	bool (*kill_round)(void *arg);

	/* Called from the event loop when all are gone.  It may free or restart the kill loop. */
	void (*on_done)(void *arg);

	/*
	 * Requires two empty rounds in a row.  Set it if the processes are not below the caller:
	 * one reading of /proc can then miss a process that is in the middle of a fork or an exec.
	 */
	bool confirm;

	/*
	 * In place of kill_round, for a round that takes time.  It leads to kill_loop_end_round().
	 */
	void (*begin_round)(void *arg);
};

/* ops must outlive the kill loop.  Nothing runs until kill_loop_start(). */
struct kill_loop *kill_loop_new(
    struct event_base *base, const struct kill_loop_ops *ops, void *arg);

/* Runs the first round on the event loop's next turn.  A running kill loop starts over. */
void kill_loop_start(struct kill_loop *loop);

void kill_loop_end_round(struct kill_loop *loop, bool empty);

/* Stops it without calling on_done.  NULL is ignored. */
void kill_loop_free(struct kill_loop *loop);
