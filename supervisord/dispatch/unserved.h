/*
 * Jobs that wait for no worker.  Shell jobs that no worker allows, or ever did, are failed, and
 * there is a warning when jobs wait while no worker is connected.
 */
#pragma once

void unserved_wake(void);	  /* it will check at the next tick */
void unserved_note_workers(void); /* this host's have changed */
void unserved_tick(void);
