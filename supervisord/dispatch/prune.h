/* Deleting finished jobs: the methods "delete" and "prune", and retention. */
#pragma once

void prune_tick(void);
