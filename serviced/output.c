#include "serviced/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/rotating_log.h"
#include "serviced/keeper.h"

#define READ_SIZE (64 << 10)
#define WRITE_SIZE (256 << 10)
#define LINE_LENGTH_MAX READ_SIZE /* a longer line is logged in pieces */
#define PIPE_SIZE_IDLE (64 << 10)
#define PIPE_SIZE_BUSY (1 << 20)
#define READS_PER_TURN (PIPE_SIZE_BUSY / READ_SIZE)
#define PARTIAL_LINE_WAIT SECOND
#define IDLE_AFTER SECOND
#define LAST_OUTPUT_MAX 2000
#define FINAL_READS_MAX 64 /* a process outside the tree may have been handed the pipe */

static struct stream {
	const char *name;
	int fd;
	GString *partial; /* a line whose end has not come yet, or NULL */
	int64_t partial_since;
	bool enlarged; /* the pipe, so that a busy service waits for us less often */
} streams[STREAMS] = { { "stdout", -1 }, { "stderr", -1 } };

static char *log_path; /* NULL for our standard output */
static struct rotating_log log_file = { .fd = -1 };
static GString *last_output;
static int64_t lost_lines;

/* These are held only while there is output, since most services are idle most of the time. */
static char *input;    /* room for a partial line and one read */
static GString *lines; /* with their prefixes, not yet written */
static int64_t idle_at = NEVER;

static char *
line_prefix(const char *stream)
{
	return g_strdup_printf(
	    "%s %s[%d] %s: ", time_text(wall_now()).s, keeper.name, keeper.instance, stream);
}

static size_t
write_bytes(const char *bytes, size_t length)
{
	if (log_path)
		return rotating_log_write(&log_file, bytes, length);
	size_t done = 0;

	/* Someone who shares the descriptor may have made it non-blocking. */
	while (done < length) {
		ssize_t written = write(STDOUT_FILENO, bytes + done, length - done);

		if (written > 0)
			done += written;
		else if (errno != EAGAIN ||
		    poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, -1) < 0)
			break;
	}
	return done;
}

/* The note starts with a newline, since the write that failed may have ended in mid-line. */
static bool
write_gap_note(void)
{
	g_autofree char *prefix = line_prefix("drover");
	g_autofree char *note = g_strdup_printf("\n%s%" PRId64 " line%s lost: %s\n", prefix,
	    lost_lines, plural(lost_lines), keeper.run.log_error);

	if (write_bytes(note, strlen(note)) < strlen(note))
		return false;
	lost_lines = 0;
	g_clear_pointer(&keeper.run.log_error, g_free);
	keeper.run_changed = true;
	return true;
}

/* Lines that cannot be written are counted and dropped, so that the service is not held up. */
static void
flush_lines(void)
{
	if (!lines)
		return;
	bool may_write = lines->len > 0 && (lost_lines == 0 || write_gap_note());
	size_t done = may_write ? write_bytes(lines->str, lines->len) : 0;

	if (done < lines->len && !keeper.run.log_error) {
		keeper.run.log_error = g_strdup_printf("cannot write %s: %s",
		    log_path ? log_path : "to standard output", g_strerror(errno));
		keeper.run_changed = true;
	}
	for (; done < lines->len; done++)
		lost_lines += lines->str[done] == '\n';
	g_string_truncate(lines, 0);
}

/* One write must fit into a log file; and on a pipe, only a short one is not mixed with others'. */
static size_t
write_size_max(void)
{
	if (!log_path)
		return PIPE_BUF;
	return log_file.max_size ? MIN(log_file.max_size, WRITE_SIZE) : WRITE_SIZE;
}

/* Adds each line of the text to those to write.  Returns how many bytes follow its last newline. */
static size_t
add_lines(const char *stream, const char *text, size_t length)
{
	g_autofree char *prefix = line_prefix(stream);
	size_t prefix_length = strlen(prefix), most = write_size_max();
	const char *end = text + length;

	if (!lines)
		lines = g_string_new(NULL);
	idle_at = steady_now() + IDLE_AFTER;
	for (const char *newline; (newline = memchr(text, '\n', end - text)); text = newline + 1) {
		if (lines->len + prefix_length + (newline - text) >= most)
			flush_lines();
		text_append(lines, prefix, prefix_length);
		text_append(lines, text, newline + 1 - text);
	}
	return end - text;
}

static void
remember_output(const char *text, size_t length)
{
	size_t kept = MIN(length, LAST_OUTPUT_MAX + 1);

	if (!last_output)
		last_output = g_string_new(NULL);
	text_append(last_output, text + length - kept, kept);
	if (last_output->len > LAST_OUTPUT_MAX + 1)
		g_string_erase(last_output, 0, (gssize)last_output->len - LAST_OUTPUT_MAX - 1);
}

static void
flush_partial_line(struct stream *s)
{
	g_autoptr(GString) line = g_steal_pointer(&s->partial);

	if (!line)
		return;
	g_string_append_c(line, '\n');
	add_lines(s->name, line->str, line->len);
	flush_lines();
}

/* Returns how many bytes it read.  Follow it with flush_lines(). */
static size_t
read_stream(struct stream *s)
{
	size_t held = s->partial ? s->partial->len : 0;

	if (!input)
		input = g_malloc(LINE_LENGTH_MAX + READ_SIZE);
	ssize_t length = s->fd >= 0 ? read(s->fd, input + held, READ_SIZE) : -1;

	if (length == 0) {
		close(s->fd);
		s->fd = -1;
	}
	if (length <= 0)
		return 0;
	remember_output(input + held, length);

	g_autoptr(GString) partial = g_steal_pointer(&s->partial);
	size_t total = held + length;

	if (partial)
		memcpy(input, partial->str, held);
	size_t rest = add_lines(s->name, input, total);
	if (rest > 0)
		s->partial = g_string_new_len(input + total - rest, (gssize)rest);
	if (held == 0 || rest < total)
		s->partial_since = steady_now();
	if (rest >= LINE_LENGTH_MAX)
		flush_partial_line(s);
	return length;
}

void
output_read(int stream)
{
	struct stream *s = &streams[stream];

	for (int i = 0; i < READS_PER_TURN && read_stream(s) >= READ_SIZE / 2; i++) {
		if (!s->enlarged)
			fcntl(s->fd, F_SETPIPE_SZ, PIPE_SIZE_BUSY);
		s->enlarged = true;
	}
	flush_lines();
}

/* Large pipes count against a quota of the user's, past which all new pipes are made tiny. */
static void
release_buffers(void)
{
	for (struct stream *s = streams; s < streams + STREAMS; s++) {
		if (s->enlarged)
			fcntl(s->fd, F_SETPIPE_SZ, PIPE_SIZE_IDLE);
		s->enlarged = false;
	}
	g_clear_pointer(&input, g_free);
	if (lines)
		g_string_free(g_steal_pointer(&lines), true);
	malloc_trim(0);
	idle_at = NEVER;
}

int
output_fd(int stream)
{
	return streams[stream].fd;
}

int64_t
output_tick(void)
{
	int64_t next = NEVER;

	for (struct stream *s = streams; s < streams + STREAMS; s++) {
		if (s->partial && steady_now() >= s->partial_since + PARTIAL_LINE_WAIT)
			flush_partial_line(s);
		if (s->partial)
			next = MIN(next, s->partial_since + PARTIAL_LINE_WAIT);
	}
	if (steady_now() >= idle_at)
		release_buffers();
	return MIN(next, idle_at);
}

void
output_note(const char *text)
{
	g_autofree char *one_line = text_escape(text);
	g_autofree char *line = g_strconcat(one_line, "\n", NULL);

	add_lines("drover", line, strlen(line));
	flush_lines();
}

bool
output_open_log(GError **err)
{
	rotating_log_close(&log_file);
	g_free(log_path);
	log_path = service_log_path(keeper.config, keeper.dir);
	log_file = (struct rotating_log){ log_path, keeper.config->log_size,
		keeper.config->log_files, -1 };
	/* A full disk loses the output, but is no reason to keep the service down. */
	return !log_path || rotating_log_open(&log_file) || errno == ENOSPC || errno == EDQUOT ||
	    fail(err, ERR_INVALID, "cannot open its log %s: %s", log_path, g_strerror(errno));
}

bool
output_open_pipes(int writing_ends[STREAMS], GError **err)
{
	for (int i = 0; i < STREAMS; i++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return fail(err, ERR_INTERNAL, "cannot make a pipe: %s", g_strerror(errno));
		fcntl(ends[0], F_SETFL, O_NONBLOCK);
		streams[i].fd = ends[0];
		streams[i].enlarged = false;
		writing_ends[i] = ends[1];
	}
	idle_at = steady_now() + IDLE_AFTER; /* a start leaves freed memory too */
	return true;
}

char *
output_finish(void)
{
	for (struct stream *s = streams; s < streams + STREAMS; s++) {
		for (int i = 0; i < FINAL_READS_MAX && read_stream(s); i++)
			continue;
		flush_lines();
		flush_partial_line(s);
		if (s->fd >= 0)
			close(s->fd);
		s->fd = -1;
	}
	g_autoptr(GString) last = g_steal_pointer(&last_output);

	if (!last)
		return NULL;
	/* Output that was cut short is given from the start of a line. */
	bool was_cut = last->len > LAST_OUTPUT_MAX;
	const char *newline = was_cut ? memchr(last->str, '\n', LAST_OUTPUT_MAX / 2) : NULL;
	size_t skip = newline ? newline + 1 - last->str : 0;
	return g_utf8_make_valid(last->str + skip, (gssize)(last->len - skip));
}
