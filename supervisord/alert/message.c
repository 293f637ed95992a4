#include "supervisord/alert/message.h"

void
alert_message_clear(struct alert_message *m)
{
	g_free(m->event);
	g_free(m->subject);
	g_free(m->text);
	json_decref(m->details);
	*m = (struct alert_message){ 0 };
}

char *
alert_message_encode(const struct alert_message *m)
{
	g_autoptr(json_t) map = json_object();
	GString *out = g_string_new(NULL);

	set_str(map, "event", m->event);
	set_str(map, "subject", m->subject);
	set_str(map, "text", m->text);
	json_object_update_missing(map, m->details);
	value_dump(out, map);
	return g_string_free(out, FALSE);
}

struct alert_message
alert_message_decode(const char *text)
{
	json_t *map = json_loads(text, 0, NULL);
	const char *subject = get_str(map, "subject"), *body = get_str(map, "text");

	return (struct alert_message){ g_strdup(get_str(map, "event")),
		g_strdup(subject ? subject : ""), g_strdup(body ? body : ""), map };
}
