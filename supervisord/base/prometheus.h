/* Writing Prometheus's text format.  Names are given without their "drover_". */
#pragma once

#include <glib.h>

void metric_heading(GString *out, const char *name, const char *type, const char *help);

/* A sample, up to the end of its first label: the caller adds others, the brace and the value. */
void metric_begin(GString *out, const char *name, const char *label, const char *value);
void metric_add_label(GString *out, const char *label, const char *value);
