/*
 * Notices work that could run and does not, when nothing has reported an error: its rows may be
 * locked, or the cause may be one that nobody has thought of.  Every few seconds it reads what is
 * first in each line that should be moving.  What stays first is reported to progress.h.
 */
#pragma once

#include <glib.h>

void watchdog_start(void);
void watchdog_free(void);
