/* The services that a crashed supervisor has left running. */
#pragma once

/*
 * Stops them, each by its own settings but all at once, and returns how many instances there were
 * once they are gone.  Call it only when no supervisor is running.
 */
int keepers_stop_all(const char *dir);
