/* The metrics of this host's services. */
#pragma once

#include <glib.h>

/* Adds nothing if there are none. */
void service_metrics(GString *out);
