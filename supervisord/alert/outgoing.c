#include "supervisord/alert/outgoing.h"

#include "lib/base/clock.h"
#include "supervisord/alert/delivery.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define MAIL_TIMEOUT MINUTE
#define CLAIM_MARGIN (15 * SECOND) /* past the courier's time limit */
#define GIVE_UP_AFTER (3 * DAY)
#define FAILED_MAILS_MAX 1000 /* a host with no sendmail must not fill its disk with them */

struct outgoing {
	int64_t id, created_at, tries;
	struct alert *alert; /* NULL for a job's mail */
	char *address;	     /* of that */
	struct alert_message message;
	char *error;
	void (*on_stored)(void);
};

struct outcome_op {
	struct op op;
	struct outgoing *outgoing;
};

static GList *sending;

void
outgoing_claim(struct db *db, struct alert *alert, int most, GPtrArray *claimed)
{
	int64_t until = db->now + (alert ? alert->timeout : MAIL_TIMEOUT) + CLAIM_MARGIN;
	g_autoptr(json_t) rows = db_rows(db, "outbox_next",
	    ARGS(TEXT(local_host_for(db)->node), INT(db->now), TEXT(alert ? alert->name : ""),
		INT(most)));

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		struct outgoing *o = g_new(struct outgoing, 1);

		*o = (struct outgoing){ get_int(row, "id", 0), get_int(row, "created_at", 0),
			get_int(row, "tries", 0), alert ? alert_ref(alert) : NULL,
			g_strdup(get_str(row, "address")),
			alert_message_decode(get_str(row, "message")) };
		db_send(db, "outbox_claim", ARGS(INT(o->id), INT(until)));
		g_ptr_array_add(claimed, o);
	}
}

void
outgoing_free(struct outgoing *o)
{
	g_clear_pointer(&o->alert, alert_unref);
	g_free(o->address);
	alert_message_clear(&o->message);
	g_free(o->error);
	g_free(o);
}

static void
audit_outcome(struct db *db, const struct outgoing *o, const char *event)
{
	audit_add(db->audit, AUDIT_SUPERVISOR, event, NULL,
	    A_FIELDS(A_STR("alert", o->alert ? o->alert->name : NULL), A_STR("address", o->address),
		A_STR("about", o->message.event), A_STR("subject", o->message.subject),
		A_INT("tries", o->tries + 1), A_STR("error", o->error)));
}

static void
drop_excess_mail(struct db *db)
{
	g_autoptr(json_t) rows = db_rows(
	    db, "outbox_mail_excess", ARGS(TEXT(local_host_for(db)->node), INT(FAILED_MAILS_MAX)));

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		struct outgoing old = { .tries = get_int(row, "tries", 1) - 1,
			.address = (char *)get_str(row, "address"),
			.message = alert_message_decode(get_str(row, "message")),
			.error = (char *)get_str(row, "error") };

		db_send(db, "outbox_delete",
		    ARGS(INT(get_int(row, "id", 0)), INT(get_int(row, "created_at", 0))));
		audit_outcome(db, &old, "message_dropped");
		alert_message_clear(&old.message);
	}
}

static void
run_outcome(struct db *db, struct op *op)
{
	const struct outgoing *o = ((struct outcome_op *)op)->outgoing;

	if (!o->error || db->now - o->created_at > GIVE_UP_AFTER) {
		db_send(db, "outbox_delete", ARGS(INT(o->id), INT(o->created_at)));
		audit_outcome(db, o, o->error ? "message_dropped" : "message_sent");
		if (!o->error && o->alert)
			db_send(db, "outbox_hurry",
			    ARGS(TEXT(local_host_for(db)->node), INT(db->now),
				TEXT(o->alert->name)));
		return;
	}
	db_send(db, "outbox_postpone",
	    ARGS(INT(o->id), INT(o->created_at), INT(db->now + delivery_backoff(o->tries + 1)),
		TEXT(o->error)));
	if (o->tries == 0)
		audit_outcome(db, o, "message_failed");
	if (!o->alert)
		drop_excess_mail(db);
}

static void
outcome_done(struct op *op)
{
	struct outgoing *o = ((struct outcome_op *)op)->outgoing;

	sending = g_list_remove(sending, o);
	o->on_stored();
	outgoing_free(o);
}

static void
on_delivered(void *arg, const char *error)
{
	static const struct op_type type = { THREAD_WRITER, run_outcome, .done = outcome_done,
		.retry_forever = true };
	struct outgoing *o = arg;

	/* The claim then runs out, and the message is tried again. */
	if (supervisor.phase == PHASE_CLOSED) {
		sending = g_list_remove(sending, o);
		outgoing_free(o);
		return;
	}
	if (error && o->tries == 0)
		log_warn("cannot send %s %s, and will try again: %s",
		    o->alert ? "alert" : "mail to", o->alert ? o->alert->name : o->address, error);
	o->error = g_strdup(error);

	struct outcome_op *op = op_new(&type, sizeof *op, NULL);

	op->outgoing = o;
	op_post(&op->op);
}

void
outgoing_send(struct outgoing *o, void (*on_stored)(void))
{
	const struct alert mail = { .transport = TRANSPORT_MAIL,
		.target = o->address ? o->address : "",
		.timeout = MAIL_TIMEOUT };

	o->on_stored = on_stored;
	sending = g_list_prepend(sending, o);
	delivery_start(o->alert ? o->alert : &mail, &o->message, on_delivered, o);
}

int
outgoing_count(const char *alert)
{
	int count = 0;

	for (const GList *l = sending; l; l = l->next) {
		const struct outgoing *o = l->data;

		count += !alert || g_str_equal(o->alert ? o->alert->name : "", alert);
	}
	return count;
}
