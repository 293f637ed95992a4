#include "supervisord/alert/notice.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/jobs/local_host.h"

#define LINE_BYTES 900
#define OUTPUT_LINES 15
#define OUTPUT_BYTES 1500

static char *
safe_line(const char *text)
{
	g_autofree char *line = text_escape(text);

	if (strlen(line) <= LINE_BYTES)
		return g_steal_pointer(&line);
	*g_utf8_find_prev_char(line, line + LINE_BYTES) = '\0';
	return g_strconcat(line, "...", NULL);
}

static notice_t *
new_with_subject(enum alert_event event, const char *topic, const char *host, const char *what)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autofree char *subject = g_strconcat(what, " on ", host ? host : local->host, NULL);
	notice_t *n = g_new(notice_t, 1);

	*n = (notice_t){ event, event, EVENT_NONE, text_escape(topic), safe_line(subject),
		g_string_new(NULL), g_string_new(NULL), g_string_new(NULL), json_object() };
	set_str(n->details, "host", host ? host : local->host);
	set_time(n->details, "time", wall_now());
	return n;
}

notice_t *
notice_new(enum alert_event event, const char *topic, const char *host, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *what = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	return new_with_subject(event, topic, host, what);
}

notice_t *
notice_new_recovery(enum alert_event problem, const char *topic, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *what = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	notice_t *n = notice_new(EVENT_RECOVERED, topic, NULL, "recovered: %s", what);

	n->problem = problem;
	set_str(n->details, "problem", alert_event_names[problem]);
	return n;
}

notice_t *
notice_copy(const notice_t *n)
{
	notice_t *copy = g_new(notice_t, 1);

	*copy = (notice_t){ n->event, n->problem, n->covered_by, g_strdup(n->topic),
		g_strdup(n->subject), g_string_new(n->cause->str), g_string_new(n->output->str),
		g_string_new(n->advice->str), json_deep_copy(n->details) };
	return copy;
}

void
notice_free(notice_t *n)
{
	if (!n)
		return;
	g_free(n->topic);
	g_free(n->subject);
	g_string_free(n->cause, true);
	g_string_free(n->output, true);
	g_string_free(n->advice, true);
	json_decref(n->details);
	g_free(n);
}

void
notice_add_cause(notice_t *n, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *text = g_strdup_vprintf(fmt, ap);
	va_end(ap);

	g_autofree char *line = safe_line(text);

	g_string_append_printf(n->cause, "%s\n", line);
}

void
notice_add_advice(notice_t *n, const char *purpose, const char *fmt, ...)
{
	g_autoptr(local_host_t) local = local_host_ref();
	va_list ap;

	g_string_append_printf(n->advice, "%s: %s ", purpose, local->ctl);
	va_start(ap, fmt);
	g_string_append_vprintf(n->advice, fmt, ap);
	va_end(ap);
	g_string_append_c(n->advice, '\n');
}

/* The end of a stream as text, without colours, and with a line for each redrawing of one. */
static char **
last_lines(const char *bytes, size_t length)
{
	size_t kept = MIN(length, OUTPUT_BYTES);
	g_autofree char *text = g_utf8_make_valid(bytes + length - kept, (gssize)kept);
	g_autoptr(GRegex) colours = g_regex_new("\\e\\[[0-9;?]*[A-Za-z]", 0, 0, NULL);
	g_autofree char *plain = g_regex_replace_literal(colours, text, -1, 0, "", 0, NULL);

	g_strchomp(g_strdelimit(plain, "\t", ' '));
	return *plain ? g_regex_split_simple("\\r?\\n|\\r", plain, 0, 0) : g_new0(char *, 1);
}

void
notice_add_output(notice_t *n, const char *stream, const char *bytes, size_t length)
{
	g_auto(GStrv) lines = length > 0 ? last_lines(bytes, length) : g_new0(char *, 1);
	guint count = g_strv_length(lines);

	if (count > 0)
		g_string_append_printf(
		    n->output, "%sThe end of its %s:\n", n->output->len ? "\n" : "", stream);
	/* The indent sets output apart from Drover's own advice, which it could imitate. */
	for (guint i = count - MIN(count, OUTPUT_LINES); i < count; i++) {
		g_autofree char *line = text_escape(lines[i]);

		g_string_append_printf(n->output, "  %s\n", line);
	}
}

void
notice_add_duration(notice_t *n, int64_t ms)
{
	notice_add_cause(
	    n, "The alert was raised %s ago.", duration_text(MAX(ms / SECOND, 1) * SECOND).s);
}

struct alert_message
notice_to_message(const notice_t *n)
{
	const GString *parts[] = { n->cause, n->output, n->advice };
	GString *text = g_string_new(NULL);

	/* A chat service shows only the text, so that repeats the subject. */
	g_string_printf(text, "%s\n", n->subject);
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (parts[i]->len > 0)
			g_string_append_printf(text, "\n%s", parts[i]->str);
	return (struct alert_message){ g_strdup(alert_event_names[n->event]),
		g_strconcat("Drover: ", n->subject, NULL), g_string_free(text, FALSE),
		json_deep_copy(n->details) };
}

char *
notice_encode(const notice_t *n)
{
	g_autoptr(json_t) map = json_object();
	GString *out = g_string_new(NULL);

	set_str(map, "event", alert_event_names[n->event]);
	set_str(map, "subject", n->subject);
	set_str(map, "cause", n->cause->str);
	set_str(map, "output", n->output->str);
	set_str(map, "advice", n->advice->str);
	json_object_set(map, "details", n->details);
	value_dump(out, map);
	return g_string_free(out, FALSE);
}

notice_t *
notice_decode(const char *text)
{
	g_autoptr(json_t) map = json_loads(text, 0, NULL);
	enum alert_event event = MAX(text_index(alert_event_names, get_str(map, "event")), 0);
	notice_t *n = g_new(notice_t, 1);

	*n = (notice_t){ event, event, EVENT_NONE, NULL, text_escape(get_str(map, "subject")),
		g_string_new(get_str(map, "cause")), g_string_new(get_str(map, "output")),
		g_string_new(get_str(map, "advice")), json_object() };
	json_object_update(n->details, json_object_get(map, "details"));
	return n;
}
