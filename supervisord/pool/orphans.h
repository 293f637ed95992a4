/* Killing what a dead worker leaves.  We are a subreaper, so a child's orphans become our children.
 */
#pragma once

#include "supervisord/pool/process.h"

/* One round of KILL for the orphans of p.  Returns true if there were none. */
bool orphans_kill(const struct process *p);

/* Names the one child of ours that is neither a worker nor an orphan, or 0 for none. */
void orphans_exempt(pid_t child);

/* Names a test for more such children. */
void orphans_exempt_if(bool (*test)(pid_t child));
