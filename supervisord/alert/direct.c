#include "supervisord/alert/direct.h"

#include "lib/base/clock.h"
#include "supervisord/alert/delivery.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"

#define BACKLOG_MAX 20 /* messages of one alert; beyond it the oldest that waits is dropped */

/* The messages that wait for one alert. */
struct backlog {
	char *alert;
	GQueue messages;
	bool sending; /* the first of them */
	int64_t tries, since, next_try;
	char *error;
};

static GList *backlogs;

static void
free_message(void *m)
{
	alert_message_clear(m);
	g_free(m);
}

static void
backlog_free(void *p)
{
	struct backlog *b = p;

	g_free(b->alert);
	g_queue_clear_full(&b->messages, free_message);
	g_free(b->error);
	g_free(b);
}

static struct backlog *
find_backlog(const char *alert)
{
	for (GList *l = backlogs; l; l = l->next)
		if (g_str_equal(((struct backlog *)l->data)->alert, alert))
			return l->data;
	return NULL;
}

static void
audit_outcome(const struct backlog *b, const struct alert_message *m, const char *event)
{
	audit(AUDIT_SUPERVISOR, event, NULL,
	    A_FIELDS(A_STR("alert", b->alert), A_NULL("address"), A_STR("about", m->event),
		A_STR("subject", m->subject), A_INT("tries", b->tries), A_STR("error", b->error)));
}

static void
on_delivered(void *arg, const char *error)
{
	struct backlog *b = arg;

	b->sending = false;
	if (supervisor.phase == PHASE_CLOSED)
		return;
	b->tries++;
	g_free(b->error);
	b->error = g_strdup(error);
	if (error) {
		b->next_try = steady_now() + delivery_backoff(b->tries);
		if (b->tries > 1)
			return;
		log_warn("cannot send alert %s, and will try again: %s", b->alert, error);
		audit_outcome(b, g_queue_peek_head(&b->messages), "message_failed");
		return;
	}
	audit_outcome(b, g_queue_peek_head(&b->messages), "message_sent");
	free_message(g_queue_pop_head(&b->messages));
	b->tries = 0;
	direct_poll();
}

void
direct_poll(void)
{
	for (GList *l = backlogs, *next; l; l = next) {
		struct backlog *b = l->data;
		const struct alert *alert = alert_find(subscriptions_local(), b->alert);

		next = l->next;
		if (b->sending)
			continue;
		if (!alert || b->messages.length == 0) {
			backlogs = g_list_delete_link(backlogs, l);
			backlog_free(b);
		} else if (steady_now() >= b->next_try) {
			b->sending = true;
			delivery_start(alert, g_queue_peek_head(&b->messages), on_delivered, b);
		}
	}
}

static void
add_to_backlog(const char *alert, const notice_t *n)
{
	struct backlog *b = find_backlog(alert);
	struct alert_message m = notice_to_message(n);

	if (!b) {
		b = g_new(struct backlog, 1);
		*b = (struct backlog){ g_strdup(alert), .since = steady_now() };
		backlogs = g_list_prepend(backlogs, b);
	}
	g_queue_push_tail(&b->messages, g_memdup2(&m, sizeof m));
	if (b->messages.length > BACKLOG_MAX) {
		audit_outcome(b, g_queue_peek_nth(&b->messages, 1), "message_dropped");
		free_message(g_queue_pop_nth(&b->messages, 1));
	}
}

void
direct_send(const notice_t *n)
{
	const GPtrArray *alerts = subscriptions_local();

	for (guint i = 0; i < alerts->len; i++) {
		const struct alert *alert = alerts->pdata[i];

		if ((alert->events & EVENT_BIT(n->problem)) &&
		    !(alert->events & EVENT_BIT(n->covered_by)))
			add_to_backlog(alert->name, n);
	}
	direct_poll();
}

void
direct_retry_now(void)
{
	for (GList *l = backlogs; l; l = l->next)
		((struct backlog *)l->data)->next_try = 0;
	direct_poll();
}

struct undelivered
direct_undelivered(const char *alert)
{
	const struct backlog *b = find_backlog(alert);

	return b ? (struct undelivered){ b->messages.length, steady_now() - b->since, b->error } :
		   (struct undelivered){ 0 };
}

void
direct_close(void)
{
	g_clear_list(&backlogs, backlog_free);
}
