/* Catching Ctrl-C, for commands that must report or clean up before they exit. */
#pragma once

#include <stdint.h>

/*
 * From now on, the first INT, TERM or HUP only ends sleeps and makes requests fail.  main() raises
 * the signal again when the command has returned.
 */
void interrupt_catch(void);

/* Returns the signal that was caught, or 0. */
int interrupt_signal(void);

/* The same, but 0 again after interrupt_acknowledge(). */
int interrupt_pending(void);

/* Lets requests work again, so that the command can clean up. */
void interrupt_acknowledge(void);

void sleep_unless_interrupted(int64_t ms);
