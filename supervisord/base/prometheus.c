#include "supervisord/base/prometheus.h"

void
metric_heading(GString *out, const char *name, const char *type, const char *help)
{
	g_string_append_printf(
	    out, "# HELP drover_%s %s\n# TYPE drover_%s %s\n", name, help, name, type);
}

static void
append_label(GString *out, const char *label, const char *value)
{
	g_autofree char *utf8 = g_utf8_make_valid(value, -1);

	g_string_append_printf(out, "%s=\"", label);
	for (const char *p = utf8; *p; p++) {
		if (*p == '"' || *p == '\\' || *p == '\n')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *p == '\n' ? 'n' : *p);
	}
	g_string_append_c(out, '"');
}

void
metric_begin(GString *out, const char *name, const char *label, const char *value)
{
	g_string_append_printf(out, "drover_%s{", name);
	append_label(out, label, value);
}

void
metric_add_label(GString *out, const char *label, const char *value)
{
	append_label(g_string_append_c(out, ','), label, value);
}
