/* The method "job.output", by which a worker adds to the files that "logs" reads. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/files/dir.h"
#include "supervisord/base/blocking.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/methods/methods.h"

#define STREAM_MAX (OUTPUT_MAX / 2)
#define WRITE_TIMEOUT (10 * SECOND)

const struct field job_output_fields[] = {
	{ "stream", FIELD_CHOICE, "STREAM", "stdout or stderr", FIELD_REQUIRED,
	    .choices = (const char *const[]){ "stdout", "stderr", NULL } },
	{ "offset", FIELD_INT, "N", "how many bytes of the stream came before", FIELD_REQUIRED,
	    .max = INT64_MAX },
	{ "data", FIELD_BYTES, "BYTES", "the output", FIELD_REQUIRED, .max = PARAMS_MAX },
	{ 0 },
};

struct chunk {
	struct request *req;
	char *path, *data;
	int64_t offset, length;
	int64_t size; /* of the file afterwards */
};

static int
open_file(const char *path)
{
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC, fd = open(path, flags, 0600);

	if (fd >= 0 || errno != ENOENT)
		return fd;

	g_autofree char *parent = g_path_get_dirname(path);

	g_mkdir_with_parents(parent, 0700);
	return open(path, flags, 0600);
}

/* A chunk that comes again is harmless.  One that would leave a gap is not written. */
static void
write_chunk(void *arg)
{
	struct chunk *c = arg;
	int fd = open_file(c->path);
	struct stat st;

	if (fd < 0)
		return;
	if (fstat(fd, &st) == 0)
		c->size = st.st_size;
	if (c->offset <= c->size && c->length > 0) {
		ssize_t written = pwrite(fd, c->data, c->length, c->offset);

		c->size = MAX(c->size, c->offset + written);
	}
	close(fd);
}

static void
answer(void *arg, const GError *error)
{
	struct chunk *c = arg;

	c->req->answer(
	    c->req, error ? NULL : json_pack("{sI}", "size", (json_int_t)c->size), error);
}

static void
chunk_free(void *arg)
{
	struct chunk *c = arg;

	g_free(c->path);
	g_free(c->data);
	g_free(c);
}

void
method_job_output(struct request *req)
{
	static const struct blocking_type type = { write_chunk, answer, chunk_free };
	struct attempt_id id = { get_int(req->args, "id", 0), get_int(req->args, "attempt", 0) };
	struct attempt *a = attempt_find(id.job, id.number);
	const json_t *data = json_object_get(req->args, "data");
	int64_t offset = get_int(req->args, "offset", 0);
	int64_t length = MIN((int64_t)json_string_length(data), MAX(STREAM_MAX - offset, 0));
	g_autoptr(GError) err = NULL;

	if (!a || !a->worker || a->worker != req->peer->worker) {
		fail(&err, ERR_WRONG_STATE,
		    "this connection does not hold attempt %" PRId64 " of job %" PRId64
		    "; send output between its job.run and its job.done",
		    id.number, id.job);
		req->answer(req, NULL, err);
		return;
	}

	struct chunk *c = g_new(struct chunk, 1);

	*c = (struct chunk){ req,
		dir_output_path(local_host()->dir, id.job, id.number, get_str(req->args, "stream")),
		g_memdup2(json_string_value(data), length), offset, length };
	a->has_streamed = true;
	blocking_call(&type, local_host()->dir, WRITE_TIMEOUT, c);
}
