/*
 * Runs a call that may hang, such as one on a user's path or the name service, on a thread of its
 * own, and reports back on the loop.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_TIME_LIMIT 0

struct blocking_type {
	/* On another thread, perhaps long after done().  It may touch nothing but arg. */
	void (*run)(void *arg);
	/*
	 * On the loop, exactly once, and never from within blocking_call().  With an error, run()
	 * has not finished: read only those parts of arg that it does not write.  The error is
	 * ERR_TIMEOUT, ERR_INTERNAL if there was no thread, or ERR_NOT_RUNNING at blocking_close().
	 */
	void (*done)(void *arg, const GError *error);
	/* On any thread, once both are over.  It may be NULL. */
	void (*free)(void *arg);
};

void blocking_init(struct event_base *base);

/*
 * The key says what the call may hang on, such as a path.  Calls of one type with the same key run
 * in order, and fail at once while one of them has hung for longer than their limit.
 */
void blocking_call(
    const struct blocking_type *type, const char *key, int64_t time_limit, void *arg);

/*
 * The same for a thread that may wait a little, but not for ever.  There is no done(); instead the
 * caller reads arg, and then passes the returned handle to blocking_release().
 */
struct blocking *blocking_wait(
    const struct blocking_type *type, const char *key, int64_t time_limit, void *arg, GError **err);
void blocking_release(struct blocking *call);

/* Before a stop or restart: waits up to this long for young calls, and calls their done(). */
void blocking_await_recent(int64_t ms);

/* Fails the calls that are left.  Their threads end with the process. */
void blocking_close(void);
