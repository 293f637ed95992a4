#include "supervisord/config/alert.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/mail.h"
#include "lib/base/text.h"
#include "lib/base/url.h"

#define DEFAULT_EVENTS (EVENT_BIT(EVENT_JOB_DEAD) | STATE_EVENTS)

const char *const alert_event_names[] = { "", "job_dead", "schedule_late", "service_down",
	"unhealthy", "gate_waiting", "unusual_duration", "recovered", NULL };

const char *const transport_names[] = { "mail", "url", "command", NULL };

static const struct field alert_fields[] = {
	{ "mail", FIELD_TEXT, "ADDRESS", "mail it, through sendmail", .min = 1 },
	{ "url", FIELD_TEXT, "URL", "post it, as JSON", .min = 1, .max = 8192 },
	{ "on", FIELD_TEXT, "EVENT,...", "the events to send", FIELD_LIST, .min = 1 },
	{ "timeout_ms", FIELD_DURATION, "D", "end a try after this long", .min = 100,
	    .max = 5 * MINUTE, .preset = "30s" },
	{ "gather_ms", FIELD_DURATION, "D", "after a message, wait this long to sum up the next",
	    .min = 100, .max = HOUR, .preset = "10s" },
	{ 0 },
};

static bool
add_event(const char *word, unsigned *events, GError **err)
{
	const char *const *names = alert_event_names + 1;
	g_autofree char *lower = g_strdelimit(g_ascii_strdown(word, -1), "-", '_');
	g_autofree char *known = g_strjoinv(", ", (char **)names);
	const char *nearest = text_nearest(lower, names);
	int event = text_index(alert_event_names, lower);

	if (event < 0 && nearest)
		return fail(
		    err, ERR_INVALID, "on: %s is not an event; did you mean %s?", word, nearest);
	if (event < 0)
		return fail(err, ERR_INVALID, "on: %s is not an event; there are %s", word, known);
	*events |= EVENT_BIT(event);
	return true;
}

static bool
parse_events(const json_t *lines, unsigned *events, GError **err)
{
	*events = lines ? 0 : DEFAULT_EVENTS;
	for (size_t i = 0; i < json_array_size(lines); i++) {
		g_auto(GStrv) words =
		    g_strsplit_set(json_string_value(json_array_get(lines, i)), ", \t", -1);

		for (char **word = words; *word; word++)
			if (**word && !add_event(*word, events, err))
				return false;
	}
	if (*events & STATE_EVENTS)
		*events |= EVENT_BIT(EVENT_RECOVERED);
	else if (*events & EVENT_BIT(EVENT_RECOVERED))
		return fail(err, ERR_INVALID,
		    "on: recovered follows schedule_late, service_down or unhealthy; list those");
	return *events != 0 || fail(err, ERR_INVALID, "on: name an event, or remove the line");
}

static bool
check_target(const struct section *s, GError **err)
{
	const char *mail = get_str(s->values, "mail"), *url = get_str(s->values, "url");
	g_auto(GStrv) addresses = mail ? mail_addresses(mail, err) : NULL;
	g_autofree char *host = url ? url_host(url) : NULL;
	const char *scheme = url ? g_uri_peek_scheme(url) : NULL;

	if (mail && !addresses)
		return section_blame(s, "mail", err);
	if (url && (!host || !*host || (g_strcmp0(scheme, "http") && g_strcmp0(scheme, "https"))))
		return section_fail(s, "url", err, "url must be like https://example.com/hook");
	return true;
}

/* Text that was copied from a web page may have one, and it looks like any other. */
static bool
check_spaces(const struct section *s, const char *key, const json_t *value, GError **err)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!check_spaces(s, key, json_array_get(value, i), err))
			return false;
	return !json_is_string(value) || !strstr(json_string_value(value), "\xc2\xa0") ||
	    section_fail(s, key, err, "%s has a no-break space; type a plain one", key);
}

static bool
check_alert(struct config_file *file, struct section *s, GError **err)
{
	const char *first = NULL;
	unsigned events;

	for (const char *const *key = transport_names; *key; key++) {
		if (!get_str(s->values, *key))
			continue;
		if (first)
			return section_fail(s, *key, err,
			    "it has both %s and %s; give each an [alert] of its own", first, *key);
		first = *key;
	}
	if (!first)
		return section_fail(s, NULL, err, "say where it goes, with mail, url or command");
	if (!check_spaces(s, "on", json_object_get(s->values, "on"), err) ||
	    !check_spaces(s, "mail", json_object_get(s->values, "mail"), err))
		return false;
	if (!parse_events(json_object_get(s->values, "on"), &events, err))
		return section_blame(s, "on", err);
	return check_target(s, err);
}

const struct section_kind alert_section = {
	.word = "alert",
	.named = true,
	.tables = { command_fields, alert_fields },
	.check = check_alert,
};

static struct alert *
alert_new(const struct section *s)
{
	g_autoptr(json_t) values = json_copy(s->values);
	struct alert *alert = g_atomic_rc_box_new0(struct alert);

	fields_fill(alert_fields, values);
	while (!get_str(values, transport_names[alert->transport]))
		alert->transport++;
	alert->name = g_strdup(s->name);
	alert->target = g_strdup(get_str(values, transport_names[alert->transport]));
	alert->timeout = get_int(values, "timeout_ms", 0);
	alert->gather = get_int(values, "gather_ms", 0);
	parse_events(json_object_get(values, "on"), &alert->events, NULL);
	return alert;
}

GPtrArray *
alerts_from_file(const struct config_file *file)
{
	g_autoptr(GPtrArray) sections = sections_of(file, &alert_section);
	GPtrArray *alerts = g_ptr_array_new_with_free_func((GDestroyNotify)alert_unref);

	for (guint i = 0; i < sections->len; i++)
		g_ptr_array_add(alerts, alert_new(sections->pdata[i]));
	return alerts;
}

struct alert *
alert_find(const GPtrArray *alerts, const char *name)
{
	for (guint i = 0; i < alerts->len; i++)
		if (g_strcmp0(((struct alert *)alerts->pdata[i])->name, name) == 0)
			return alerts->pdata[i];
	return NULL;
}

struct alert *
alert_ref(struct alert *alert)
{
	return g_atomic_rc_box_acquire(alert);
}

static void
alert_clear(void *p)
{
	struct alert *alert = p;

	g_free(alert->name);
	g_free(alert->target);
}

void
alert_unref(struct alert *alert)
{
	g_atomic_rc_box_release_full(alert, alert_clear);
}
