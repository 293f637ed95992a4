/* Moves what waits for this host under a former name to its present one. */
#pragma once

#include <glib.h>

/*
 * Copies the names, and the id that this directory had as a node.  A name that another supervisor
 * has too is left to that one.  Calls done when nothing is left to move.
 */
void host_rename_start(const GPtrArray *former_names, const char *former_node, void (*done)(void));

/* Call it once a second. */
void host_rename_tick(void);
void host_rename_close(void);
