/*
 * The two sides of a restart's execve(2).  The pid stays the same, so workers stay our children.
 * The pid file's lock, the listening socket and the idle clients pass on as open descriptors.
 */
#pragma once

#include "lib/base/value.h"

/* The arguments that run this program with these settings, and extra last unless it is NULL. */
GPtrArray *reexec_command_line(const json_t *flags, const char *extra);

/* Runs the program that is now at our path, or else the old one.  Returns only if both fail. */
void reexec(void);

/* In the new program: takes what was handed over, if anything, and sets supervisor.restarted. */
void reexec_resume(void);
