/* Pipelines a batch's requests, and prints their answers in the order of the file. */
#include <inttypes.h>
#include <signal.h>

#include "ctl/base/interrupt.h"
#include "ctl/common/batch.h"
#include "ctl/common/call.h"
#include "ctl/ui/output.h"
#include "ctl/ui/progress.h"

/* Requests in flight: enough to fill the store's batches, and all that a crash leaves in doubt. */
#define WINDOW 8192

struct sending {
	struct ctl *ctl;
	struct batch batch;
	struct message *answers; /* WINDOW of them, by index; an id of 0 until one has come */
	unsigned sent, printed;
	unsigned coalesced, duplicates, refused;
	const char *halt; /* why no more is sent, or NULL */
	int halt_code;
	GHashTable *warnings;
	GString *out; /* printed between drawings of the bar, which may share the terminal */
	struct progress progress;
};

static const struct batch_entry *
entry_at(const struct sending *s, unsigned index)
{
	return &g_array_index(s->batch.entries, struct batch_entry, index);
}

static void
flush_out(struct sending *s)
{
	if (s->out->len == 0)
		return;
	progress_erase();
	fwrite(s->out->str, 1, s->out->len, stdout);
	fflush(stdout);
	g_string_truncate(s->out, 0);
}

static void
top_up(struct sending *s)
{
	unsigned until = MIN(s->batch.entries->len, s->printed + WINDOW);

	if (s->halt || until == s->sent)
		return;

	size_t from = s->sent ? entry_at(s, s->sent - 1)->end : 0;
	g_string_append_len(s->ctl->link->out, s->batch.packed->str + from,
	    (gssize)(entry_at(s, until - 1)->end - from));
	s->sent = until;
}

static void
print_refusal(struct sending *s, unsigned line, const GError *error)
{
	s->refused++;
	if (s->ctl->status == 0)
		s->ctl->status = error_exit_status(error);
	if (!s->halt &&
	    (error->code == ERR_STORE_UNAVAILABLE || error->code == ERR_OUTCOME_UNKNOWN)) {
		s->halt = "the store failed";
		s->halt_code = error->code;
	}
	if (s->ctl->json) {
		g_autoptr(json_t) value =
		    json_pack("{sI so}", "line", (json_int_t)line, "error", error_to_json(error));

		value_dump(s->out, value);
		g_string_append_c(s->out, '\n');
	} else {
		flush_out(s);
		note("%s:%u: %s", s->batch.name, line, error->message);
	}
}

static void
print_acceptance(struct sending *s, unsigned line, json_t *result)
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
		note("%s:%u: warning: %s", s->batch.name, line, warning);
}

/* Prints and forgets the answer to a request; false if it has not come. */
static bool
print_answer(struct sending *s, unsigned index)
{
	struct message *answer = &s->answers[index % WINDOW];

	if (answer->id == 0)
		return false;
	if (answer->error)
		print_refusal(s, entry_at(s, index)->line, answer->error);
	else
		print_acceptance(s, entry_at(s, index)->line, answer->body);
	message_clear(answer);
	answer->id = 0;
	return true;
}

static void
take_answer(struct sending *s, struct message *msg)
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

static bool
exchange_all(struct sending *s, GError **err)
{
	int64_t next_drawing = steady_now() + PROGRESS_INTERVAL;

	for (top_up(s); s->printed < s->sent; top_up(s)) {
		g_autoptr(GError) error = NULL;
		struct message msg = { 0 };
		int got = link_receive(s->ctl->link, &msg, next_drawing, &error);

		if (got > 0) {
			take_answer(s, &msg);
		} else if (interrupt_pending()) {
			/* The answers to what has gone are worth the wait: then all is known. */
			interrupt_acknowledge();
			s->halt = "interrupted";
			s->halt_code = ERR_TIMEOUT;
		} else if (got < 0) {
			g_propagate_error(err, g_steal_pointer(&error));
			return false;
		}
		if (steady_now() >= next_drawing) {
			flush_out(s);
			progress_show(&s->progress, s->printed, s->batch.entries->len, "submitted");
			next_drawing = steady_now() + PROGRESS_INTERVAL;
		}
	}
	return true;
}

static bool
fail_cut_off(struct sending *s, int code, const char *cause, GError **err)
{
	g_autoptr(GString) account = g_string_new(NULL);

	if (s->printed > 0)
		g_string_append_printf(
		    account, "lines up to %u were answered", entry_at(s, s->printed - 1)->line);
	else
		g_string_append(account, "no line was answered");
	if (s->printed < s->sent)
		g_string_append_printf(account,
		    "; lines %u to %u may or may not be stored (see: droverctl list)",
		    entry_at(s, s->printed)->line, entry_at(s, s->sent - 1)->line);
	if (s->sent < s->batch.entries->len)
		g_string_append_printf(
		    account, "; lines from %u were not sent", entry_at(s, s->sent)->line);
	s->ctl->status = 0;
	return fail(err, code, "%s: cut off (%s): %s", s->batch.name, cause, account->str);
}

static void
summarise(const struct sending *s)
{
	unsigned added = s->printed - s->coalesced - s->duplicates - s->refused;
	bool dry_run = get_bool(s->ctl->options, "dry_run");

	if (!s->ctl->json && (dry_run || added < s->printed || added == 0 || progress_wanted()))
		note("%s%u job%s %s, %u coalesced, %u duplicate, %u refused",
		    dry_run ? "dry run: " : "", added, plural(added),
		    dry_run ? "would be added" : "added", s->coalesced, s->duplicates, s->refused);
}

static bool
send_all(struct sending *s, GError **err)
{
	g_autoptr(GError) lost = NULL;

	/* Neither Ctrl-C nor a reader that leaves may end it without an account. */
	interrupt_catch();
	signal(SIGPIPE, SIG_IGN);
	exchange_all(s, &lost);
	flush_out(s);
	progress_erase();
	if (lost)
		return fail_cut_off(s, ERR_OUTCOME_UNKNOWN, lost->message, err);
	if (s->sent < s->batch.entries->len)
		return fail_cut_off(s, s->halt_code, s->halt, err);
	summarise(s);
	return true;
}

bool
batch_submit(struct ctl *ctl, const char *path, GError **err)
{
	struct sending s = {
		.ctl = ctl,
		.answers = g_new0(struct message, WINDOW),
		.warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.out = g_string_new(NULL),
	};
	bool ok =
	    batch_read(&s.batch, ctl, path, err) && call_connect(ctl, err) && send_all(&s, err);

	for (unsigned i = s.printed; i < s.sent; i++)
		message_clear(&s.answers[i % WINDOW]);
	g_free(s.answers);
	g_hash_table_unref(s.warnings);
	g_string_free(s.out, TRUE);
	batch_clear(&s.batch);
	return ok;
}
