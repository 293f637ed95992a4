#include "supervisord/diagnosis/check.h"

#include "lib/base/text.h"
#include "proto/doctor.h"

const char *const check_names[CHECKS] = {
	[CHECK_SUPERVISOR] = "supervisor",
	[CHECK_STORE] = "store",
	[CHECK_WORKERS] = "workers",
	[CHECK_QUEUE_HEALTH] = "queue_health",
	[CHECK_SERVICES] = "services",
	[CHECK_SCHEDULES] = "schedules",
	[CHECK_ALERTS] = "alerts",
	[CHECK_AUDIT] = "audit",
};

static void
add_lines(struct check *c, enum status status, const char *lines)
{
	c->lines = c->lines ? g_string_append_c(c->lines, '\n') : g_string_new(NULL);
	c->status = MAX(c->status, status);
	g_string_append(c->lines, lines);
}

void
check_add(struct check *c, enum status status, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *finding = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	g_autofree char *one_line = text_escape(finding);
	add_lines(c, status, one_line);
}

void
check_append(struct check *c, const struct check *other)
{
	c->has_own_event |= other->has_own_event;
	if (other->lines)
		add_lines(c, other->status, other->lines->str);
}

void
check_clear(struct check *c)
{
	if (c->lines)
		g_string_free(c->lines, true);
	*c = (struct check){ 0 };
}

struct report *
report_new(void)
{
	return g_new0(struct report, 1);
}

void
report_free(struct report *report)
{
	for (int id = 0; id < CHECKS; id++)
		check_clear(&report->checks[id]);
	g_free(report);
}

json_t *
report_to_json(const struct report *report)
{
	static const char *const statuses[] = { "ok", "warn", "fail" };
	json_t *list = json_array();
	bool ok = true;

	for (int id = 0; id < CHECKS; id++) {
		const struct check *c = &report->checks[id];

		if (c->lines)
			json_array_append_new(
			    list, check_new(check_names[id], statuses[c->status], c->lines->str));
		ok &= c->status != STATUS_FAIL;
	}
	return json_pack("{sb so}", "ok", ok, "checks", list);
}
