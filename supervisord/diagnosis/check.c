#include "supervisord/diagnosis/check.h"
#include "lib/base/text.h"

void
check_add(struct check *c, enum status status, const char *fmt, ...)
{
	va_list ap;

	c->lines = c->lines ? g_string_append_c(c->lines, '\n') : g_string_new(NULL);
	c->status = MAX(c->status, status);
	va_start(ap, fmt);
	g_autofree char *finding = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	g_autofree char *one_line = text_escape(finding);

	g_string_append(c->lines, one_line);
}

json_t *
check_finish(struct check *c)
{
	static const char *const words[] = { "ok", "warn", "fail" };
	g_autoptr(GString) lines = g_steal_pointer(&c->lines);

	return json_pack("{ss ss so}", "name", c->name, "status", words[c->status], "message",
	    value_str(lines->str));
}
