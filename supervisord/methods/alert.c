/* The methods "alert.list" and "alert.test". */
#include "supervisord/alert/alert.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/url.h"
#include "supervisord/alert/delivery.h"
#include "supervisord/alert/notice.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/state.h"
#include "supervisord/methods/methods.h"

/* A webhook's path is its password, and a command may hold one. */
static char *
shown_target(const struct alert *alert)
{
	if (alert->transport == TRANSPORT_URL)
		return url_host(alert->target);
	return alert->transport == TRANSPORT_MAIL ? g_strdup(alert->target) : NULL;
}

void
method_alert_list(struct request *req)
{
	const GPtrArray *alerts = subscriptions_local();
	json_t *list = json_array();

	for (guint i = 0; i < alerts->len; i++) {
		const struct alert *alert = alerts->pdata[i];
		g_autofree char *to = shown_target(alert);
		json_t *events = json_array();

		for (int event = 0; event < ALERT_EVENTS; event++)
			if (alert->events & EVENT_BIT(event))
				json_array_append_new(events, value_str(alert_event_names[event]));
		json_array_append_new(list,
		    json_pack("{ss ss so so}", "name", alert->name, "via",
			transport_names[alert->transport], "to", value_str(to), "on", events));
	}
	req->answer(req, json_pack("{so}", "alerts", list), NULL);
}

struct test {
	struct request *req;
	struct alert *alert;
	int64_t began_at;
};

static void
on_delivered(void *arg, const char *error)
{
	struct test *t = arg;
	g_autoptr(GError) err = NULL;

	audit(AUDIT_SUPERVISOR, "alert_tested", t->req->peer,
	    A_FIELDS(A_STR("alert", t->alert->name), A_STR("error", error)));
	if (error) {
		fail(&err, supervisor.phase == PHASE_CLOSED ? ERR_OUTCOME_UNKNOWN : ERR_INTERNAL,
		    "alert %s was not delivered: %s", t->alert->name, error);
		t->req->answer(t->req, NULL, err);
	} else {
		alerts_retry_now();
		t->req->answer(t->req,
		    json_pack("{ss sb ss sI}", "name", t->alert->name, "delivered", true, "via",
			transport_names[t->alert->transport], "duration_ms",
			(json_int_t)(steady_now() - t->began_at)),
		    NULL);
	}
	alert_unref(t->alert);
	g_free(t);
}

static struct alert_message
test_message(const struct alert *alert, const struct peer *who)
{
	g_autoptr(notice_t) n = notice_new(EVENT_NONE, "", NULL, "a test of alert %s", alert->name);
	g_autoptr(GString) events = g_string_new(NULL);

	for (int event = 0; event < ALERT_EVENTS; event++)
		if (alert->events & EVENT_BIT(event))
			g_string_append_printf(
			    events, "%s%s", events->len ? ", " : "", alert_event_names[event]);
	notice_add_cause(n, "%s asked for this test. Nothing is wrong.", who->user);
	notice_add_cause(n, "This alert is sent on: %s.", events->str);

	struct alert_message m = notice_to_message(n);

	g_free(m.event);
	m.event = g_strdup("test");
	return m;
}

static void
fail_unknown_alert(const char *name, GError **err)
{
	const GPtrArray *alerts = subscriptions_local();
	g_autoptr(GString) known = g_string_new(NULL);

	for (guint i = 0; i < alerts->len; i++)
		g_string_append_printf(known, "%s%s",
		    i ? ", " : " (there is: ", ((const struct alert *)alerts->pdata[i])->name);
	fail(err, ERR_NOT_FOUND,
	    "this supervisor has no [alert %s]%s%s; add it to the configuration, and reload", name,
	    known->str, known->len ? ")" : "");
}

void
method_alert_test(struct request *req)
{
	struct alert *alert = alert_find(subscriptions_local(), get_str(req->args, "name"));
	g_autoptr(GError) err = NULL;

	if (!alert) {
		fail_unknown_alert(get_str(req->args, "name"), &err);
		req->answer(req, NULL, err);
		return;
	}

	struct alert_message m = test_message(alert, req->peer);
	struct test *t = g_new(struct test, 1);

	*t = (struct test){ req, alert_ref(alert), steady_now() };
	delivery_start(alert, &m, on_delivered, t);
	alert_message_clear(&m);
}
