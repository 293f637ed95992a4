/* Who may enter the directory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Makes Drover's files private, but lets this group (or NO_GROUP), or all, through to the socket.
 */
bool directory_secure(const char *dir, gid_t group, bool for_all, GError **err);
