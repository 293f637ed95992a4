/* The name by which a shared store knows this supervisor's directory, across restarts. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* It depends on the directory's inode and on the machine, so a copy is another node. */
char *node_id(const char *dir, GError **err);

/* Writes the file that the id comes from again, if it was deleted. */
bool node_id_save(const char *dir, GError **err);
