/* Jobs that wait for nobody: shell jobs that no worker allows, and any while no worker is
 * connected. */
#pragma once

void guard_wake(void); /* look at the next tick */
void guard_tick(void);
