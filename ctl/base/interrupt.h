/* For commands that have something to say or to tidy after Ctrl-C. */
#pragma once

#include <stdint.h>

/*
 * From now on the first INT, TERM or HUP only cuts waits short, and calls fail.  droverctl dies
 * of it once the command has returned.
 */
void interrupt_catch(void);
int interrupted(void); /* the signal, or 0 */

/* Lets calls work again, for tidying up; interrupted() still tells. */
void interrupt_acknowledge(void);
int interrupt_pending(void);

void nap(int64_t ms); /* a signal ends it early */
