/* The name by which a shared store knows this supervisor's directory, across restarts. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* It depends on the directory's inode and on the machine, so a copy is another node. */
char *node_id(const char *dir, GError **err);
