/*
 * Keeps the store's schedules, queue limits and shared tasks in step with this host's file: at the
 * start, after a reload, and whenever the store comes back.  For the loop's thread.
 */
#pragma once

#include <glib.h>

/* The warnings include one that says so, if the store could not take the file. */
typedef void declared_fn(const GPtrArray *warnings, void *arg);

/*
 * Has the store follow current_config.  done is called once it does, or has failed to, or is taking
 * too long.  In the last two cases it is still brought up to date, as soon as it can be.
 */
void declared_update(declared_fn *done, void *arg);

void declared_start(void); /* before the first update */
void declared_close(void); /* calls what still waits */
