/* The method "logs" gives a chunk of each of an attempt's streams; "logs.wait" waits for more. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define CHUNK (512 << 10)
#define UTF8_MAX 4 /* bytes in a character */

static const struct stream {
	const char *name, *offset, *skipped, *bytes;
} streams[] = {
	{ "stdout", "stdout_offset", "stdout_skipped", "stdout_bytes" },
	{ "stderr", "stderr_offset", "stderr_skipped", "stderr_bytes" },
};

static json_t *
read_chunk(const char *path, int64_t offset, int64_t most)
{
	int fd = most > 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	if (fd < 0)
		return NULL;

	g_autofree char *buf = g_malloc(most);
	ssize_t n = pread(fd, buf, most, offset);

	close(fd);
	/* JSON cannot carry half a character, so a full chunk ends before its last one. */
	for (int i = 1; n == CHUNK && i < UTF8_MAX; i++)
		if ((buf[n - i] & 0xc0) == 0xc0)
			n -= i;
	return n > 0 ? value_bytes(buf, n) : NULL;
}

/*
 * Reads this host's file as far as it goes, and then the tail that the store has.  Returns whether
 * some of the stream is not to be had here.
 */
static bool
read_stream(
    json_t *answer, const struct stream *s, const char *path, const json_t *ended, int64_t offset)
{
	const json_t *tail = json_object_get(ended, s->name);
	int64_t total = get_int(ended, s->bytes, -1), skipped = 0;
	int64_t tail_start = total - (int64_t)json_string_length(tail);
	json_t *chunk = read_chunk(path, offset, total < 0 ? CHUNK : MIN(total - offset, CHUNK));

	if (!chunk && offset < total) {
		skipped = MAX(tail_start - offset, 0);
		offset += skipped;
		chunk = offset < total ?
		    value_bytes(json_string_value(tail) + (offset - tail_start), total - offset) :
		    NULL;
	}
	offset += (int64_t)json_string_length(chunk);
	if (offset < total || json_string_length(chunk) > CHUNK - UTF8_MAX)
		set_bool(answer, "more", true);
	json_object_set_new(answer, s->name, chunk ? chunk : value_str(""));
	set_int(answer, s->offset, offset);
	set_int(answer, s->skipped, skipped);
	return skipped > 0 || (ended && total < 0);
}

/* Where the last so many bytes begin. */
static int64_t
tail_offset(const struct stream *s, const char *path, const json_t *ended, int64_t bytes)
{
	int64_t total = get_int(ended, s->bytes, -1);
	struct stat file;

	if (total < 0)
		total = stat(path, &file) == 0 ? file.st_size : 0;
	return total - bytes;
}

static void
run_logs(struct db *db, struct op *op)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const json_t *args = op->req->args;
	struct job *job = job_read(db, get_int(args, "id", 0));

	job_hide_claim(job);
	if (!job) {
		no_such_job(get_int(args, "id", 0), &op->error);
		return;
	}

	int64_t number = get_int(args, "attempt", job->attempt);

	if (number > job->attempt) {
		fail(&op->error, ERR_NOT_FOUND,
		    "job %" PRId64 " has no attempt %" PRId64 "; it has had %" PRId64, job->id,
		    number, job->attempt);
		return;
	}

	g_autoptr(json_t) ended = db_row(db, "attempt_output", ARGS(INT(job->id), INT(number)));
	const char *host = ended ? get_str(ended, "host") : job->ran_on;
	bool running = number > 0 && !ended, partial = running;

	op->result = json_pack("{sI ss sI sb ss? sb}", "id", (json_int_t)job->id, "state",
	    job_state_names[job->state], "attempt", (json_int_t)number, "running", running, "host",
	    host, "more", false);
	for (const struct stream *s = streams; s < streams + G_N_ELEMENTS(streams); s++) {
		g_autofree char *path = dir_output_path(local->dir, job->id, number, s->name);
		int64_t asked = get_int(args, s->offset, 0), tail = get_int(args, "tail", 0);
		int64_t from = tail ? tail_offset(s, path, ended, tail) : 0;

		from = MAX(from, asked);
		partial |= read_stream(op->result, s, path, ended, from);
		set_int(op->result, s->skipped, get_int(op->result, s->skipped, 0) + from - asked);
	}
	set_bool(
	    op->result, "elsewhere", db->shared && partial && g_strcmp0(host, local->host) != 0);
}

void
method_logs(struct request *req)
{
	static const struct op_type logs_op = { THREAD_READER, run_logs };

	op_post_new(&logs_op, req);
}

void
method_logs_wait(struct request *req)
{
	static const struct op_type type = { THREAD_READER };
	struct waiter *w = waiter_new(&type, sizeof *w, req, NULL);

	w->op.result = json_object();
	w->watch = (struct job_watch){
		.id = get_int(req->args, "id", 0),
		.attempt = get_int(req->args, "attempt", 0),
		.state = text_index(job_state_names, get_str(req->args, "state")),
		.wants_output = true,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(streams); i++)
		w->watch.offsets[i] = get_int(req->args, streams[i].offset, 0);
	waiter_watch_only(w);
}
