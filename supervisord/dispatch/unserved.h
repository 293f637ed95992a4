/*
 * Jobs that wait for no worker.  Shell jobs that no worker allows are failed, and there is a
 * warning when jobs wait while no worker is connected.
 */
#pragma once

void unserved_wake(void); /* it will check at the next tick */
void unserved_tick(void);
