/*
 * The supervisor's threads.  The loop owns the sockets, the workers and the timers, and never
 * blocks.  Database calls do block, so they run on the store's threads, each with a connection.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum store_thread {
	THREAD_WRITER,	  /* every change, in group commits */
	THREAD_READER,	  /* reads that may be long */
	THREAD_HEARTBEAT, /* the heartbeat and status, which must not wait behind either */
	THREAD_RESULTS,	  /* stores results under load, since a PostgreSQL backend uses one core */
	THREAD_BACKUP,	  /* holds a backup's snapshot for as long as that takes */
	STORE_THREADS
};

/* What current_thread is on the loop, and in a program that has no other thread. */
#define THREAD_LOOP (-1)
/* And on a thread that runs a call of base/blocking.h. */
#define THREAD_BLOCKING (-2)

/* One of those two, or an enum store_thread. */
extern _Thread_local int current_thread;

/* Entry points start with one of these.  They stay in a release: a race would be worse. */
#define ASSERT_LOOP_THREAD() g_assert(current_thread == THREAD_LOOP)
#define ASSERT_STORE_THREAD() g_assert(current_thread >= THREAD_WRITER)
#define ASSERT_WRITER_THREAD() g_assert(current_thread == THREAD_WRITER)
