/*
 * One check of the service.  It runs in a child of the keeper, since it may block or load libcurl.
 */
#pragma once

#include <glib.h>

/*
 * Exits 0 if the service is well.  Otherwise it may say why on standard error.  It writes to the
 * eventfd when the check starts, which one that needs the launcher may never do.
 */
G_NORETURN void probe_run(int started);
