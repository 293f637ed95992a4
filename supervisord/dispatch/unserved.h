/* Jobs that wait for nobody: shell jobs that no worker allows, and any while no worker is
 * connected. */
#pragma once

void unserved_wake(void); /* look at the next tick */
void unserved_tick(void);
