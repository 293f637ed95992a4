#include "supervisord/alert/outbox.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "supervisord/alert/gather.h"
#include "supervisord/alert/outgoing.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/base/state.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define POLL SECOND
#define GAP 100 /* after a round that found nothing to send, as most do during a burst */
#define RENEW_EVERY HOUR
#define MAILS_AT_ONCE 4 /* an alert sends one message at a time */

/* Gathers the events that are due, and claims a message for each alert that is not sending one. */
struct round {
	struct op op;
	GPtrArray *alerts;
	GHashTable *busy_alerts;
	int mail_room;

	GPtrArray *claimed; /* of struct outgoing */
	bool has_work, is_due;
	int64_t poll_in; /* less than POLL if a message is to be tried again before then */
};

struct subscribe {
	struct op op;
	GPtrArray *alerts;
};

static struct {
	struct deadline next;
	struct single_flight flight;
	int64_t not_before, subscribed_at; /* steady */
	bool woken;			   /* the next round is not a mere poll */
	bool failed, stopped;
} outbox;

static void
add_message(struct db *db, const char *alert, const char *address, bool in_order,
    const struct alert_message *m)
{
	db_send(db, "outbox_add",
	    ARGS(TEXT(alert), TEXT(address), TEXT(local_host_for(db)->node), INT(in_order),
		INT(db->now), TEXT(db_keep(db, alert_message_encode(m), g_free))));
}

void
mail_queue(struct db *db, const char *to, const char *subject, const char *body, size_t length)
{
	struct alert_message m = { .subject = text_escape(subject),
		.text = g_utf8_make_valid(length > 0 ? body : "", (gssize)length) };

	add_message(db, "", db_printf(db, "%s", to), false, &m);
	db->news |= NEWS_OUTBOX;
	alert_message_clear(&m);
}

static void
gather_into_outbox(struct db *db, const struct alert *alert, const char *event_name)
{
	enum alert_event event = MAX(text_index(alert_event_names, event_name), EVENT_NONE);
	bool in_order = EVENT_BIT(event) & (STATE_EVENTS | EVENT_BIT(EVENT_RECOVERED));
	struct alert_message m;

	if (!gather_events(db, alert, event, &m))
		return;
	add_message(db, alert->name, NULL, in_order, &m);
	alert_message_clear(&m);
}

static json_t *
read_work(struct db *db, struct round *r)
{
	json_t *rows =
	    db_rows(db, "outbox_work", ARGS(TEXT(local_host_for(db)->node), INT(db->now)));

	r->has_work = json_array_size(rows) > 0;
	r->is_due = false;
	r->poll_in = POLL;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		r->is_due |= get_int(row, "is_due", 0) != 0;
		r->poll_in = MIN(r->poll_in, get_int(row, "due_in", POLL));
	}
	return rows;
}

static void
run_poll(struct db *db, struct op *op)
{
	json_decref(read_work(db, (struct round *)op));
}

static void
run_round(struct db *db, struct op *op)
{
	struct round *r = (struct round *)op;
	g_autoptr(GHashTable) ready = g_hash_table_new(NULL, NULL);

	g_ptr_array_set_size(r->claimed, 0);

	g_autoptr(json_t) rows = read_work(db, r);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		struct alert *alert = alert_find(r->alerts, get_str(row, "alert"));

		if (!get_int(row, "is_due", 0))
			continue;
		if (str_is(row, "alert", ""))
			outgoing_claim(db, NULL, r->mail_room, r->claimed);
		if (alert && get_str(row, "event"))
			gather_into_outbox(db, alert, get_str(row, "event"));
		if (alert && !g_hash_table_contains(r->busy_alerts, alert))
			g_hash_table_add(ready, alert);
	}
	for (guint i = 0; i < r->alerts->len; i++)
		if (g_hash_table_contains(ready, r->alerts->pdata[i]))
			outgoing_claim(db, r->alerts->pdata[i], 1, r->claimed);
}

static void
round_done(struct op *op)
{
	struct round *r = (struct round *)op;
	bool was_poll = op->type->thread != THREAD_WRITER;
	bool again = single_flight_end(&outbox.flight) || (was_poll && r->is_due);

	outbox.failed = op->error && (outbox.failed || !was_poll);
	outbox.not_before = was_poll || r->claimed->len > 0 ? 0 : steady_now() + GAP;
	while (!op->error && r->claimed->len > 0 && supervisor.phase != PHASE_CLOSED)
		outgoing_send(g_ptr_array_steal_index(r->claimed, 0), outbox_wake);
	if (again && !op->error)
		outbox_wake();
	/* Other hosts' events are not news here, so a host that has alerts keeps looking. */
	else if (op->error || r->has_work || (store_is_shared() && r->alerts->len > 0))
		deadline_no_later_than(
		    &outbox.next, steady_now() + (op->error ? POLL : r->poll_in));
}

static void
round_clear(struct op *op)
{
	struct round *r = (struct round *)op;

	g_ptr_array_unref(r->alerts);
	g_hash_table_unref(r->busy_alerts);
	g_ptr_array_unref(r->claimed);
}

static void
start_round(void)
{
	static const struct op_type round_op = { THREAD_WRITER, run_round, .done = round_done,
		.clear = round_clear, .activity = "sending alerts and mail" };
	static const struct op_type poll_op = { THREAD_READER, run_poll, .done = round_done,
		.clear = round_clear };

	if (outbox.stopped || !single_flight_begin(&outbox.flight))
		return;
	if (subscriptions_local()->len > 0 && steady_now() - outbox.subscribed_at > RENEW_EVERY)
		outbox_reconfigure();

	bool is_poll = store_is_shared() && !outbox.woken && !outbox.failed;
	struct round *r = op_new(is_poll ? &poll_op : &round_op, sizeof *r, NULL);

	r->alerts = g_ptr_array_ref(subscriptions_local());
	r->claimed = g_ptr_array_new_with_free_func((GDestroyNotify)outgoing_free);
	r->mail_room = MAILS_AT_ONCE - outgoing_count("");
	r->busy_alerts = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < r->alerts->len; i++)
		if (outgoing_count(((struct alert *)r->alerts->pdata[i])->name) > 0)
			g_hash_table_add(r->busy_alerts, r->alerts->pdata[i]);
	outbox.woken = false;
	op_post(&r->op);
}

void
outbox_wake(void)
{
	ASSERT_LOOP_THREAD();
	outbox.woken = true;
	if (steady_now() < outbox.not_before)
		deadline_no_later_than(&outbox.next, outbox.not_before);
	else
		start_round();
}

static void
run_subscribe(struct db *db, struct op *op)
{
	struct subscribe *s = (struct subscribe *)op;

	subscriptions_write(db, s->alerts);
	db_send(db, "outbox_hurry", ARGS(TEXT(local_host_for(db)->node), INT(db->now), TEXT(NULL)));
}

static void
subscribe_done(struct op *op)
{
	g_ptr_array_unref(((struct subscribe *)op)->alerts);
	outbox_wake();
}

/* The op goes ahead of any later request, so what that request causes is not missed. */
void
outbox_reconfigure(void)
{
	static const struct op_type type = { THREAD_WRITER, run_subscribe, .done = subscribe_done,
		.retry_forever = true };
	struct subscribe *s = op_new(&type, sizeof *s, NULL);

	s->alerts = g_ptr_array_ref(subscriptions_local());
	outbox.subscribed_at = steady_now();
	op_post(&s->op);
}

void
outbox_start(void)
{
	deadline_init(&outbox.next, supervisor.base, start_round);
}

bool
outbox_is_busy(void)
{
	return outbox.flight.in_flight || (outbox.woken && !outbox.stopped) ||
	    outgoing_count(NULL) > 0;
}

bool
outbox_works(void)
{
	return !outbox.failed;
}

void
outbox_stop(void)
{
	outbox.stopped = true;
}

void
outbox_close(void)
{
	outbox.stopped = true;
	deadline_clear(&outbox.next);
}
