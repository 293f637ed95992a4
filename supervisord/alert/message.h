/* What is delivered: one alert, a summary of many, or a job's mail. */
#pragma once

#include "lib/base/value.h"

/* It owns its members, and its strings are UTF-8. */
struct alert_message {
	char *event; /* NULL for a job's mail */
	char *subject, *text;
	json_t *details; /* "host", "time", and what the event adds; NULL for a job's mail */
};

void alert_message_clear(struct alert_message *m);

/* The JSON that is posted to a URL, which is also how the outbox keeps it. */
char *alert_message_encode(const struct alert_message *m);
struct alert_message alert_message_decode(const char *text);
