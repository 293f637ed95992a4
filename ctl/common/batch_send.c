/*
 * Requests are pipelined on one connection, so that the supervisor can commit many of them
 * together.  At most WINDOW are unanswered at a time.  Answers may arrive out of order, so they
 * wait in a ring and are printed in the order of the file.
 *
 * No request is sent twice.  After Ctrl-C or a failure of the store, we stop sending and wait for
 * the outstanding answers.  Whenever a batch ends early, the error says which lines were answered,
 * which may or may not be stored, and which were never sent.
 *
 * Children are the exception.  Their requests are safe to repeat, so when the supervisor or the
 * store goes away, we start again from the first that has not been printed.
 */
#include <inttypes.h>
#include <signal.h>

#include "ctl/common/batch_read.h"
#include "ctl/common/batch_send.h"
#include "ctl/common/interrupt.h"
#include "ctl/ui/output.h"
#include "ctl/ui/progress.h"

/* Large enough to fill the store's batches.  A crash leaves at most this many jobs in doubt. */
#define WINDOW 8192
#define RESEND_PAUSE 100

struct sender {
	struct ctl *ctl;
	struct batch batch;
	struct message *answers; /* WINDOW of them, by index; an id of 0 until one has come */
	unsigned sent, printed;
	unsigned coalesced, duplicates, refused;
	const char *stop_reason; /* why no more is sent, or NULL */
	int stop_code;
	bool are_children;
	bool must_resend;
	GHashTable *warnings;
	GString *out; /* output, held until the progress bar is next redrawn */
	struct progress progress;
};

static const struct batch_entry *
entry_at(const struct sender *s, unsigned index)
{
	return &g_array_index(s->batch.entries, struct batch_entry, index);
}

static void
flush_output(struct sender *s)
{
	if (s->out->len == 0)
		return;
	progress_erase();
	fwrite(s->out->str, 1, s->out->len, stdout);
	fflush(stdout);
	g_string_truncate(s->out, 0);
}

/* Queues further requests, until WINDOW of them are waiting to be printed. */
static void
fill_window(struct sender *s)
{
	unsigned until = MIN(s->batch.entries->len, s->printed + WINDOW);

	if (s->stop_reason || until == s->sent)
		return;

	size_t from = s->sent ? entry_at(s, s->sent - 1)->end : 0;
	g_string_append_len(s->ctl->client.conn->out, s->batch.packed->str + from,
	    (gssize)(entry_at(s, until - 1)->end - from));
	s->sent = until;
}

static bool
is_outage(const GError *error)
{
	return error &&
	    (error->code == ERR_STORE_UNAVAILABLE || error->code == ERR_OUTCOME_UNKNOWN ||
		error->code == ERR_NOT_RUNNING);
}

static void
print_refusal(struct sender *s, unsigned line, const GError *error)
{
	s->refused++;
	if (s->ctl->status == 0)
		s->ctl->status = error_exit_status(error);
	if (!s->stop_reason &&
	    (error->code == ERR_STORE_UNAVAILABLE || error->code == ERR_OUTCOME_UNKNOWN)) {
		s->stop_reason = "the store failed";
		s->stop_code = error->code;
	}
	if (s->ctl->json) {
		g_autoptr(json_t) value =
		    json_pack("{sI so}", "line", (json_int_t)line, "error", error_to_json(error));

		value_dump(s->out, value);
		g_string_append_c(s->out, '\n');
	} else {
		flush_output(s);
		print_note("%s:%u: %s", s->batch.name, line, error->message);
	}
}

static void
print_acceptance(struct sender *s, unsigned line, json_t *result)
{
	const char *warning = get_str(result, "warning");
	int64_t id = get_int(result, "id", 0);

	s->coalesced += get_bool(result, "coalesced");
	s->duplicates += get_bool(result, "duplicate");
	if (s->ctl->json) {
		set_int(result, "line", line);
		value_dump(s->out, result);
		g_string_append_c(s->out, '\n');
	} else if (id && !get_bool(result, "dry_run")) {
		g_string_append_printf(s->out, "%" PRId64 "\n", id);
	}
	if (warning && g_hash_table_add(s->warnings, g_strdup(warning)))
		print_note("%s:%u: warning: %s", s->batch.name, line, warning);
}

/* Prints and forgets the answer to a request; false if it has not come. */
static bool
print_answer(struct sender *s, unsigned index)
{
	struct message *answer = &s->answers[index % WINDOW];

	s->must_resend = s->are_children && is_outage(answer->error);
	if (answer->id == 0 || s->must_resend)
		return false;
	if (answer->error)
		print_refusal(s, entry_at(s, index)->line, answer->error);
	else
		print_acceptance(s, entry_at(s, index)->line, answer->body);
	message_clear(answer);
	answer->id = 0;
	return true;
}

/* Takes over a message, and prints all the answers that are now next in order. */
static void
receive_answer(struct sender *s, struct message *msg)
{
	struct message *slot = &s->answers[(msg->id - 1) % WINDOW];

	if (msg->type != MESSAGE_REPLY || msg->id <= s->printed || msg->id > s->sent || slot->id) {
		message_clear(msg);
		return;
	}
	*slot = *msg;
	while (s->printed < s->sent && print_answer(s, s->printed))
		s->printed++;
}

/* Waits for the supervisor for as long as it takes: the lease of our job is the limit. */
static bool
start_again(struct sender *s, GError **err)
{
	for (; s->sent > s->printed; s->sent--) {
		message_clear(&s->answers[(s->sent - 1) % WINDOW]);
		s->answers[(s->sent - 1) % WINDOW].id = 0;
	}
	s->must_resend = false;
	client_disconnect(&s->ctl->client);
	do
		g_usleep(RESEND_PAUSE * G_TIME_SPAN_MILLISECOND);
	while (!interrupt_signal() && !client_connect(&s->ctl->client, NULL));
	return !interrupt_signal() || fail(err, ERR_TIMEOUT, "interrupted");
}

static bool
exchange_all(struct sender *s, GError **err)
{
	int64_t next_redraw = steady_now() + PROGRESS_INTERVAL;

	for (fill_window(s); s->printed < s->sent; fill_window(s)) {
		g_autoptr(GError) error = NULL;
		struct message msg = { 0 };
		int got = client_conn_receive(s->ctl->client.conn, &msg, next_redraw, &error);

		if (got > 0) {
			receive_answer(s, &msg);
		} else if (interrupt_pending()) {
			/* Send no more, but wait for the answers, so that no job is in doubt. */
			interrupt_acknowledge();
			s->stop_reason = "interrupted";
			s->stop_code = ERR_TIMEOUT;
		} else if (got < 0 && s->are_children) {
			s->must_resend = true;
		} else if (got < 0) {
			g_propagate_error(err, g_steal_pointer(&error));
			return false;
		}
		if (s->must_resend && !start_again(s, err))
			return false;
		if (steady_now() >= next_redraw) {
			flush_output(s);
			progress_show(&s->progress, s->printed, s->batch.entries->len, "submitted");
			next_redraw = steady_now() + PROGRESS_INTERVAL;
		}
	}
	return true;
}

/* Fails with an error that says what became of each range of lines. */
static bool
fail_incomplete(struct sender *s, int code, const char *cause, GError **err)
{
	g_autofree char *self = ctl_command_prefix(s->ctl);
	g_autoptr(GString) summary = g_string_new(NULL);

	if (s->printed > 0)
		g_string_append_printf(
		    summary, "lines up to %u were answered", entry_at(s, s->printed - 1)->line);
	else
		g_string_append(summary, "no line was answered");
	if (s->printed < s->sent)
		g_string_append_printf(summary,
		    "; lines %u to %u may or may not be stored (see: %s list)",
		    entry_at(s, s->printed)->line, entry_at(s, s->sent - 1)->line, self);
	if (s->sent < s->batch.entries->len)
		g_string_append_printf(
		    summary, "; lines from %u were not sent", entry_at(s, s->sent)->line);
	s->ctl->status = 0;
	return fail(err, code, "%s: cut off (%s): %s", s->batch.name, cause, summary->str);
}

static void
print_summary(const struct sender *s)
{
	unsigned added = s->printed - s->coalesced - s->duplicates - s->refused;
	bool dry_run = get_bool(s->ctl->options, "dry_run");

	if (!s->ctl->json && (dry_run || added < s->printed || added == 0 || progress_wanted()))
		print_note("%s%u job%s %s, %u coalesced, %u duplicate, %u refused",
		    dry_run ? "dry run: " : "", added, plural(added),
		    dry_run ? "would be added" : "added", s->coalesced, s->duplicates, s->refused);
}

static bool
send_all(struct sender *s, GError **err)
{
	g_autoptr(GError) lost = NULL;

	/* Survive Ctrl-C and a closed stdout, so that we can say what was submitted. */
	interrupt_catch();
	signal(SIGPIPE, SIG_IGN);
	exchange_all(s, &lost);
	flush_output(s);
	progress_erase();
	if (lost)
		return fail_incomplete(s, ERR_OUTCOME_UNKNOWN, lost->message, err);
	if (s->sent < s->batch.entries->len)
		return fail_incomplete(s, s->stop_code, s->stop_reason, err);
	print_summary(s);
	return true;
}

bool
batch_submit(struct ctl *ctl, const char *path, GError **err)
{
	struct sender s = {
		.ctl = ctl,
		.are_children = get_str(ctl->options, "child") != NULL,
		.answers = g_new0(struct message, WINDOW),
		.warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.out = g_string_new(NULL),
	};
	bool ok = batch_read(&s.batch, ctl, path, err) &&
	    (client_connect(&ctl->client, s.are_children ? NULL : err) ||
		(s.are_children && start_again(&s, err))) &&
	    send_all(&s, err);

	for (unsigned i = s.printed; i < s.sent; i++)
		message_clear(&s.answers[i % WINDOW]);
	g_free(s.answers);
	g_hash_table_unref(s.warnings);
	g_string_free(s.out, TRUE);
	batch_clear(&s.batch);
	return ok;
}
