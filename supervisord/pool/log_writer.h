/* Starting the process through which a pool's own command writes to drover.log. */
#pragma once

#include <glib.h>

/* Its WORKER_MARKER.  It must outlive a dead worker, to write that worker's last lines. */
#define LOG_WRITER_MARKER "log-writer"

/* Returns the pipe that it reads, or -1. */
int log_writer_start(GError **err);
