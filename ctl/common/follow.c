#include <inttypes.h>

#include "ctl/common/ctl.h"
#include "ctl/common/follow.h"
#include "ctl/ui/output.h"
#include "proto/job.h"

#define RETRY_PAUSE 250

static const struct stream {
	const char *data, *offset, *skipped;
} streams[] = {
	{ "stdout", "stdout_offset", "stdout_skipped" },
	{ "stderr", "stderr_offset", "stderr_skipped" },
};

#define STREAMS G_N_ELEMENTS(streams)

struct reader {
	struct ctl *ctl;
	int64_t id;
	bool follow;
	int64_t attempt; /* 0 until one has started */
	int64_t offset[STREAMS], skipped[STREAMS];
	GString *kept[STREAMS]; /* with --json, the attempt's output until the end */
	json_t *reply;		/* the latest reply to "logs" */
	bool told_elsewhere, told_paused;
};

static void
reader_clear(struct reader *r)
{
	for (size_t i = 0; i < STREAMS; i++) {
		if (r->kept[i])
			g_string_free(g_steal_pointer(&r->kept[i]), TRUE);
	}
	json_decref(g_steal_pointer(&r->reply));
}

static void
begin_attempt(struct reader *r, int64_t attempt)
{
	r->attempt = attempt;
	r->told_elsewhere = r->told_paused = false;
	for (size_t i = 0; i < STREAMS; i++) {
		r->offset[i] = r->skipped[i] = 0;
		if (r->ctl->json)
			r->kept[i] =
			    r->kept[i] ? g_string_truncate(r->kept[i], 0) : g_string_new(NULL);
	}
}

/* Requests the next part of an attempt's output.  Attempt 0 means the latest. */
static bool
fetch(struct reader *r, int64_t attempt, GError **err)
{
	g_autoptr(json_t) args = json_pack("{sI}", "id", (json_int_t)r->id);

	if (attempt)
		set_int(args, "attempt", attempt);
	for (size_t i = 0; i < STREAMS; i++)
		set_int(args, streams[i].offset, r->offset[i]);
	json_decref(r->reply);
	r->reply = r->follow ? client_retry_until(&r->ctl->client, "logs", args, NO_DEADLINE, err) :
			       client_query(&r->ctl->client, "logs", args, err);
	return r->reply != NULL;
}

static void
note_skipped_output(const struct reader *r, const char *stream, int64_t bytes)
{
	if (get_bool(r->reply, "elsewhere"))
		print_note("only the tail of %s is here; the %" PRId64
			   " bytes before it are on host %s",
		    stream, bytes, get_str(r->reply, "host"));
	else
		print_note(
		    "%" PRId64 " bytes of %s were not kept; only the tail follows", bytes, stream);
}

/* Prints the output in the latest reply, or keeps it for --json, and advances the offsets. */
static bool
print_reply(struct reader *r, GError **err)
{
	for (size_t i = 0; i < STREAMS; i++) {
		const json_t *data = json_object_get(r->reply, streams[i].data);
		int64_t skipped = get_int(r->reply, streams[i].skipped, 0);
		size_t len = json_string_length(data);
		FILE *to = i == 0 ? stdout : stderr;

		r->offset[i] = get_int(r->reply, streams[i].offset, r->offset[i]);
		r->skipped[i] += skipped;
		if (skipped > 0 && !r->ctl->json)
			note_skipped_output(r, streams[i].data, skipped);
		if (len == 0)
			continue;
		if (r->kept[i])
			g_string_append_len(r->kept[i], json_string_value(data), (gssize)len);
		else if (fwrite(json_string_value(data), 1, len, to) < len || fflush(to) != 0)
			return fail(
			    err, ERR_INTERNAL, "job %" PRId64 "'s output was cut short", r->id);
	}
	if (get_bool(r->reply, "elsewhere") && get_bool(r->reply, "running") &&
	    !r->told_elsewhere) {
		print_note("job %" PRId64
			   " runs on host %s; its output is there, and the tail will be "
			   "here when it ends",
		    r->id, get_str(r->reply, "host"));
		r->told_elsewhere = true;
	}
	return true;
}

/* Prints the latest reply, and then fetches and prints until no more output is available. */
static bool
print_rest_of_attempt(struct reader *r, GError **err)
{
	while (print_reply(r, err)) {
		if (!get_bool(r->reply, "more"))
			return true;
		if (!fetch(r, r->attempt, err))
			return false;
	}
	return false;
}

/* Prints the output since the last poll, including that of attempts that have begun since. */
static bool
print_new_output(struct reader *r, GError **err)
{
	while (fetch(r, 0, err)) {
		int64_t latest = get_int(r->reply, "attempt", 0);

		if (r->attempt == 0)
			r->attempt = latest;
		if (latest <= r->attempt)
			return print_rest_of_attempt(r, err);
		if (!fetch(r, r->attempt, err) || !print_rest_of_attempt(r, err))
			return false;
		begin_attempt(r, r->attempt + 1);
		print_note("job %" PRId64 ": attempt %" PRId64, r->id, r->attempt);
	}
	return false;
}

/* A paused job waits for a person, so tell the user, once, how to let it continue. */
static void
note_job_paused(struct reader *r)
{
	if (r->told_paused || !str_is(r->reply, "state", "paused"))
		return;

	g_autoptr(json_t) args = json_pack("{sI}", "id", (json_int_t)r->id);
	g_autoptr(json_t) why = client_query(&r->ctl->client, "why", args, NULL);

	if (str_is(why, "state", "paused"))
		print_note("%s", get_str(why, "message"));
	r->told_paused = true;
}

/* A supervisor of release 0.1, which runs until an upgrade restarts it, has to be polled. */
static bool
wait_for_change(struct reader *r, GError **err)
{
	g_autoptr(json_t) args =
	    json_pack("{sI ss}", "id", (json_int_t)r->id, "state", get_str(r->reply, "state"));
	g_autoptr(GError) error = NULL;

	if (get_int(r->reply, "attempt", 0) > 0)
		set_int(args, "attempt", get_int(r->reply, "attempt", 0));
	for (size_t i = 0; i < STREAMS; i++)
		set_int(args, streams[i].offset, r->offset[i]);
	set_int(args, "timeout_ms", MINUTE);

	g_autoptr(json_t) result =
	    client_retry_until(&r->ctl->client, "logs.wait", args, NO_DEADLINE, &error);

	if (!result && error->code == ERR_UNKNOWN_METHOD)
		g_usleep(RETRY_PAUSE * 1000UL);
	else if (!result)
		g_propagate_error(err, g_steal_pointer(&error));
	return result || error;
}

static bool
has_ended(const struct reader *r, bool one_attempt)
{
	int state = text_index(job_state_names, get_str(r->reply, "state"));

	return one_attempt ? !get_bool(r->reply, "running") : state >= JOB_COMPLETED;
}

static bool
read_output(struct reader *r, bool one_attempt, GError **err)
{
	for (;;) {
		if (one_attempt ? !fetch(r, r->attempt, err) || !print_rest_of_attempt(r, err) :
				  !print_new_output(r, err))
			return false;
		if (!r->follow || has_ended(r, one_attempt))
			return true;
		note_job_paused(r);
		if (!wait_for_change(r, err))
			return false;
	}
}

static void
print_with_output(const struct reader *r, json_t *map)
{
	for (size_t i = 0; i < STREAMS; i++) {
		json_object_set_new(
		    map, streams[i].data, value_bytes(r->kept[i]->str, r->kept[i]->len));
		set_int(map, streams[i].skipped, r->skipped[i]);
	}
	print_json(map);
}

bool
follow_logs(struct ctl *ctl, int64_t id, int64_t attempt, bool follow, GError **err)
{
	__attribute__((cleanup(reader_clear))) struct reader r = { ctl, id, follow };

	begin_attempt(&r, attempt);
	if (!read_output(&r, attempt != 0, err))
		return false;
	set_int(r.reply, "id", id);
	if (ctl->json)
		print_with_output(&r, r.reply);
	else if (r.attempt == 0)
		print_note(
		    "job %" PRId64 " is %s, and has never started", id, get_str(r.reply, "state"));
	return true;
}

/* Returns the status that a shell would give the job's last attempt, or FOLLOW_FAILED. */
static int
exit_status_of(const json_t *job)
{
	const json_t *attempts = json_object_get(job, "attempts");
	const json_t *last = json_array_get(attempts, json_array_size(attempts) - 1);
	bool failed = str_is(job, "state", "dead") &&
	    (str_is(last, "outcome", "failed") || str_is(last, "outcome", "timed_out"));

	if (str_is(job, "state", "completed"))
		return 0;
	if (!failed && !str_is(last, "outcome", "cancelled"))
		return get_int(last, "http_status", 0) > 0 ? 1 : FOLLOW_FAILED;
	if (get_int(last, "signal", 0) > 0)
		return 128 + (int)get_int(last, "signal", 0);
	if (get_int(last, "exit_code", 0) > 0)
		return (int)get_int(last, "exit_code", 0);
	return str_is(last, "outcome", "failed") ? 1 : FOLLOW_FAILED;
}

static void
note_failure(const json_t *job)
{
	const char *state = get_str(job, "state"), *error = get_str(job, "error");
	int64_t id = get_int(job, "id", 0);

	/* An error such as "cancelled by ann" already names the state. */
	if (error && g_str_has_prefix(error, state))
		print_note("job %" PRId64 " was %s", id, error);
	else
		print_note("job %" PRId64 " is %s: %s", id, state,
		    error ? error : "no reason was recorded");
}

/* Sets our exit status from the finished job, and prints it (--json) or why it failed. */
static bool
report_job_end(struct reader *r, const json_t *submitted, GError **err)
{
	g_autoptr(json_t) args = json_pack("{sI}", "id", (json_int_t)r->id);
	g_autoptr(json_t) job = client_retry_until(&r->ctl->client, "get", args, NO_DEADLINE, err);

	if (!job)
		return false;
	r->ctl->status = exit_status_of(job);
	if (r->ctl->json) {
		json_object_update_missing(job, (json_t *)submitted);
		print_with_output(r, job);
	} else if (r->ctl->status != 0) {
		note_failure(job);
	}
	return true;
}

bool
follow_submitted(struct ctl *ctl, const json_t *submitted, GError **err)
{
	__attribute__((cleanup(reader_clear))) struct reader r = { ctl, get_int(submitted, "id", 0),
		true };
	bool is_new = !get_bool(submitted, "coalesced") && !get_bool(submitted, "duplicate");
	g_autoptr(GError) error = NULL;

	begin_attempt(&r, is_new ? 1 : 0);
	if (read_output(&r, false, &error) && report_job_end(&r, submitted, &error))
		return true;
	if (error->code == ERR_NOT_FOUND)
		return fail(err, error->code, "%s", error->message);

	g_autofree char *self = ctl_command_prefix(ctl);
	return fail(err, error->code,
	    "%s. Job %" PRId64 " is left running; follow it again with \"%s logs -f %" PRId64
	    "\", or end it with \"%s cancel %" PRId64 "\"",
	    error->message, r.id, self, r.id, self, r.id);
}
