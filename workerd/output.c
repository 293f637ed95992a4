#include "workerd/output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "proto/files/dir.h"
#include "proto/job.h"

static const struct {
	const char *name, *total_key;
	size_t tail;
} streams[STREAMS] = {
	[STREAM_OUT] = { "stdout", "stdout_bytes", STDOUT_TAIL },
	[STREAM_ERR] = { "stderr", "stderr_bytes", STDERR_TAIL },
};

void
output_open(struct output *o, const char *dir, const struct job_run *job)
{
	*o = (struct output){
		.dir = dir,
		.job = job->id,
		.attempt = job->attempt,
		.file_bytes_left = OUTPUT_MAX,
		.streams = { { .fd = -1 }, { .fd = -1 } },
	};
}

static int
create_file(const struct output *o, enum stream stream)
{
	g_autofree char *path = dir_output_path(o->dir, o->job, o->attempt, streams[stream].name);
	int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, fd = open(path, flags, 0600);

	if (fd >= 0 || errno != ENOENT)
		return fd;

	g_autofree char *parent = g_path_get_dirname(path);

	g_mkdir_with_parents(parent, 0700);
	return open(path, flags, 0600);
}

/* After a short write the file is closed, so that it never has a gap in the middle. */
static void
add_to_file(struct output *o, struct capture *c, const char *data, size_t len)
{
	ssize_t n = write(c->fd, data, MIN(len, o->file_bytes_left));

	o->file_bytes_left -= MAX(n, 0);
	if (n != (ssize_t)len) {
		close(c->fd);
		c->fd = -1;
	}
}

static void
trim_tail(GString *tail, size_t keep)
{
	if (tail->len > keep)
		g_string_erase(tail, 0, (gssize)(tail->len - keep));
}

void
output_add(struct output *o, enum stream stream, const char *data, size_t len)
{
	struct capture *c = &o->streams[stream];

	if (!c->tail) {
		c->tail = g_string_new(NULL);
		c->fd = create_file(o, stream);
	}
	if (c->fd >= 0)
		add_to_file(o, c, data, len);
	c->total += (int64_t)len;
	/* Trim only at twice the size, so that small writes do not each move the whole tail. */
	if (c->tail->len >= 2 * streams[stream].tail)
		trim_tail(c->tail, streams[stream].tail);
	g_string_append_len(c->tail, data, (gssize)len);
}

void
output_close(struct output *o, json_t *result)
{
	for (enum stream stream = 0; stream < STREAMS; stream++) {
		struct capture *c = &o->streams[stream];

		if (c->fd >= 0)
			close(c->fd);
		if (!c->tail)
			continue;
		trim_tail(c->tail, streams[stream].tail);
		json_object_set_new(
		    result, streams[stream].name, value_bytes(c->tail->str, c->tail->len));
		set_int(result, streams[stream].total_key, c->total);
		g_string_free(c->tail, true);
	}
}
