/* The environment that the supervisor's children start from. */
#pragma once

/*
 * Returns a copy of ours, without what is meant for the supervisor alone: its settings, systemd's
 * variables, and libpq's, such as PGPASSWORD.
 */
char **environment_for_children(void);
