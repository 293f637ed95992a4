/*
 * A notice describes one event, in the parts that a reader wants and in this order: what and where,
 * the cause, the end of the output, and what to run.  All its text is safe to show anywhere.
 */
#pragma once

#include "supervisord/alert/message.h"
#include "supervisord/config/alert.h"

struct notice {
	enum alert_event event;
	enum alert_event problem;    /* what an EVENT_RECOVERED ends; otherwise the same as event */
	enum alert_event covered_by; /* alerts that ask for this one have been told already */
	char *topic;		     /* what it is about, such as "schedule nightly" */
	char *subject;
	GString *cause, *output, *advice; /* whole lines */
	json_t *details;		  /* keys for programs, "host" and "time" among them */
};

typedef struct notice notice_t; /* for g_autoptr() */

/* The subject is formatted, and " on HOST" is added.  A host of NULL is this one. */
notice_t *notice_new(enum alert_event event, const char *topic, const char *host, const char *fmt,
    ...) G_GNUC_PRINTF(4, 5);
notice_t *notice_new_recovery(enum alert_event problem, const char *topic, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);
notice_t *notice_copy(const notice_t *n);
void notice_free(notice_t *n);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(notice_t, notice_free)

/* Adds one line, which is escaped and cut short if need be. */
void notice_add_cause(notice_t *n, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

/* Adds "purpose: droverctl ARGUMENTS".  Users' words among those need text_shell_word(). */
void notice_add_advice(notice_t *n, const char *purpose, const char *fmt, ...) G_GNUC_PRINTF(3, 4);

/* Adds the last lines of a stream, if it has any, under "The end of its STREAM". */
void notice_add_output(notice_t *n, const char *stream, const char *bytes, size_t length);

/* For a recovery: says how long the problem lasted. */
void notice_add_duration(notice_t *n, int64_t ms);

struct alert_message notice_to_message(const notice_t *n);

/* As the table alert_event keeps it. */
char *notice_encode(const notice_t *n);
notice_t *notice_decode(const char *text);
