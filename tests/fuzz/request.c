/* Bytes from a client: framing, unpacking, and the checks of each request's keys. */
#include "proto/job.h"
#include "proto/requests.h"
#include "proto/schedule.h"
#include "proto/wire.h"
#include "tests/fuzz/fuzz.h"

static bool
fits(field_tables tables, json_t *args)
{
	GError *err = NULL;

	return accepted(fields_check(tables, args, &err), &err);
}

static void
as_job(json_t *args)
{
	GError *err = NULL;

	if (!fits(FIELD_TABLES(job_fields, dry_run_fields), args) ||
	    !accepted(job_check(args, &err), &err))
		return;

	g_autofree char *name = job_name(args), *command = job_command(args);
	g_autoptr(json_t) shown = job_redact(args), named = value_str(name);

	g_assert(field_check(&job_fields[0], named, NULL));
	g_assert(command && json_object_size(shown) == json_object_size(args));
}

static void
as_schedule(json_t *args)
{
	GError *err = NULL;

	if (fits(FIELD_TABLES(schedule_name_fields, schedule_time_fields, schedule_policy_fields,
		     job_fields),
		args))
		accepted(schedule_check(args, &err), &err);
}

static void
as_another(json_t *args)
{
	fits(FIELD_TABLES(filter_fields, ids_fields, list_fields, logs_fields, wait_fields,
		 cancel_fields, retry_fields, queue_limit_fields, step_done_fields,
		 gate_answer_fields),
	    args);
}

/* What was read must survive being written, as msgpack and as JSON. */
static void
write_back(json_t *body)
{
	g_autoptr(GString) out = g_string_new(NULL);
	struct inbox in = { 0 };
	struct message msg;

	wire_reply(out, 1, body, NULL);
	inbox_add(&in, out->str, out->len);
	g_assert(inbox_next(&in, &msg, NULL) == 1 && json_equal(msg.body, body));
	message_clear(&msg);
	inbox_clear(&in);

	value_dump(g_string_truncate(out, 0), body);

	g_autoptr(json_t) json =
	    json_loadb(out->str, out->len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

	g_assert(json);
}

static void
examine(const struct message *msg)
{
	void (*const readers[])(json_t *) = { as_job, as_schedule, as_another };

	g_assert(!msg->body != !msg->error);
	if (!msg->body)
		return;
	write_back(msg->body);
	for (size_t i = 0; msg->method && i < G_N_ELEMENTS(readers); i++) {
		g_autoptr(json_t) args = json_deep_copy(msg->body);

		readers[i](args);
	}
}

/* The bytes of all good messages; negative, less one, if a bad one followed. */
static ssize_t
receive(const uint8_t *data, size_t size, size_t piece, void (*each)(const struct message *))
{
	g_autoptr(GError) err = NULL;
	struct inbox in = { 0 };
	struct message msg;
	ssize_t good = 0;
	int status = 0;

	for (size_t at = 0; at < size && status == 0; at += piece) {
		inbox_add(&in, data + at, MIN(piece, size - at));
		while ((status = inbox_next(&in, &msg, &err)) > 0) {
			good += (ssize_t)msg.size;
			if (each)
				each(&msg);
			message_clear(&msg);
		}
	}
	g_assert((status < 0) == (err != NULL));
	inbox_clear(&in);
	return status < 0 ? -good - 1 : good;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_assert(receive(data, size, size, examine) == receive(data, size, 1 + size % 7, NULL));
	return 0;
}
