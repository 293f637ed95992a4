/*
 * What the next supervisor must know, in files beside the keepers' sockets in run/services:
 * NAME#N.json for each instance that has been started, and NAME.started or NAME.stopped for what an
 * operator last asked.  A clean stop removes them all.  The files are not flushed.
 */
#pragma once

#include "supervisord/service/service.h"

/* Writes the file if what it says has changed, or removes it if there is nothing to say. */
void record_instance(struct service_instance *in);
void record_command(const struct service *s);
void record_log(const struct service *s); /* where it is, for droverctl; a clean stop keeps this */

/* Writes them all again if they were deleted, or could not be written.  Call it now and then. */
void service_records_restore(void);

/* Fills the table from the files, and connects to the keepers that are alive. */
void service_records_load(void);
