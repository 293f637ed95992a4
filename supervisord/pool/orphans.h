/* Kills what a dead worker leaves.  We are a subreaper, so a child's orphans become ours. */
#pragma once

#include "supervisord/pool/process.h"

/* Begins one round of KILL for the orphans of p, which must exist until done is called. */
void orphans_kill(struct process *p, void (*done)(struct process *p, bool found_none));

/* Names the one child of ours that is neither a worker nor an orphan, or 0 for none. */
void orphans_exempt(pid_t child);

/* Names a test for more such children. */
void orphans_exempt_if(bool (*test)(pid_t child));
