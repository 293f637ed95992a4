/* One check of the service.  It runs in a child of the keeper, since it may block or load libcurl.
 */
#pragma once

#include <glib.h>

/* Exits 0 if the service is well.  Otherwise it may say why on standard error. */
G_NORETURN void probe_run(void);
