/*
 * A file in DIR/run/workers for each living worker, so that the next supervisor knows which workers
 * may come back.  The files are never flushed, since a crash that loses them ends the workers too.
 */
#pragma once

#include "supervisord/pool/process.h"

void worker_record_write(struct process *p);
void worker_records_restore(void); /* writes again those that were deleted */
void worker_record_remove(const struct process *p);

/* Adds each recorded worker that still exists to the table, and deletes the other records. */
void worker_records_load(void);
