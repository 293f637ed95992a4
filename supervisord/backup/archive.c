#include "supervisord/backup/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "supervisord/store/mailbox.h"

#define MAGIC "Drover backup "
#define FORMAT "1\n"
#define ROWS_BLOCK_BYTES (256 << 10)
#define BLOCK_MAX (64 << 20) /* far more than the largest row */

/* Waits for the pipe.  Returns false if the store is closing. */
static bool
wait_for_pipe(struct archive *a, short event)
{
	struct pollfd fds[] = { { a->fd, event }, { mailbox_stop_fd(), POLLIN } };

	poll(fds, G_N_ELEMENTS(fds), -1);
	return !fds[1].revents ||
	    fail(&a->error, ERR_STORE_UNAVAILABLE, "the supervisor is stopping");
}

static void
write_bytes(struct archive *a, const void *data, size_t len)
{
	for (size_t done = 0; done < len && !a->error;) {
		ssize_t n = write(a->fd, (const char *)data + done, len - done);

		if (n >= 0)
			done += n;
		else if (errno == EAGAIN)
			wait_for_pipe(a, POLLOUT);
		else
			fail(&a->error, ERR_INTERNAL, "the client has stopped reading");
	}
}

/* Returns how many bytes there were before the end. */
static size_t
read_bytes(struct archive *a, void *data, size_t len)
{
	size_t done = 0;

	while (done < len && !a->error) {
		ssize_t n = read(a->fd, (char *)data + done, len - done);

		if (n > 0)
			done += n;
		else if (n == 0 || errno != EAGAIN || !wait_for_pipe(a, POLLIN))
			break;
	}
	a->offset += (int64_t)done;
	return done;
}

static bool
read_exactly(struct archive *a, void *data, size_t len)
{
	if (read_bytes(a, data, len) < len && !a->error)
		fail(&a->error, ERR_INVALID,
		    "the backup is cut short, after %" PRId64 " bytes; use another copy",
		    a->offset);
	return !a->error;
}

void
archive_set_damaged(struct archive *a)
{
	if (!a->error)
		fail(&a->error, ERR_INVALID,
		    "the backup is damaged, in the part that ends at byte %" PRId64
		    "; use another copy",
		    a->offset);
}

static void
advance_digest(struct archive *a)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	gsize len = DIGEST_BYTES;

	g_checksum_update(sum, a->digest, DIGEST_BYTES);
	g_checksum_update(sum, a->block->data, a->block->len);
	g_checksum_get_digest(sum, a->digest, &len);
}

void
archive_clear(struct archive *a)
{
	g_clear_pointer(&a->block, g_byte_array_unref);
	g_clear_error(&a->error);
}

void
archive_begin_writing(struct archive *a, int fd)
{
	*a = (struct archive){ .fd = fd, .block = g_byte_array_new() };
	write_bytes(a, MAGIC FORMAT, strlen(MAGIC FORMAT));
}

static void
flush_block(struct archive *a)
{
	uint32_t length = GUINT32_TO_BE(a->block->len);

	if (length == 0)
		return;
	advance_digest(a);
	write_bytes(a, &length, sizeof length);
	write_bytes(a, a->block->data, a->block->len);
	write_bytes(a, a->digest, DIGEST_BYTES);
	g_byte_array_set_size(a->block, 0);
}

static void
put_byte(struct archive *a, uint8_t byte)
{
	g_byte_array_append(a->block, &byte, 1);
}

void
archive_write_json(struct archive *a, enum block_kind kind, const json_t *value)
{
	g_autoptr(GString) text = g_string_new(NULL);

	flush_block(a);
	value_dump(text, value);
	put_byte(a, kind);
	g_byte_array_append(a->block, (const uint8_t *)text->str, text->len);
	flush_block(a);
}

static void
put_cell(struct archive *a, const struct cell *cell)
{
	uint8_t head[11] = { cell->null ? 0 : cell->type - CELL_INT + 1 };
	uint64_t n = cell->n;
	guint len = 1;

	if (cell->type == CELL_INT)
		n = n << 1 ^ (cell->n < 0 ? UINT64_MAX : 0);
	for (bool more = !cell->null; more; n >>= 7) {
		more = n > 0x7f;
		head[len++] = (n & 0x7f) | more << 7;
	}
	g_byte_array_append(a->block, head, len);
	if (cell->null || cell->type == CELL_INT)
		return;
	g_byte_array_append(a->block, cell->p, cell->n);
	put_byte(a, 0);
}

void
archive_write_row(struct archive *a, const struct cell *row, size_t columns)
{
	if (a->block->len == 0)
		put_byte(a, BLOCK_ROWS);
	for (size_t i = 0; i < columns; i++)
		put_cell(a, &row[i]);
	if (a->block->len >= ROWS_BLOCK_BYTES)
		flush_block(a);
}

void
archive_begin_reading(struct archive *a, int fd)
{
	char line[sizeof(MAGIC FORMAT)] = "";
	const char *format = line + strlen(MAGIC);

	*a = (struct archive){ .fd = fd, .block = g_byte_array_new() };
	if (read_bytes(a, line, sizeof line - 1) == 0 && !a->error)
		fail(&a->error, ERR_INVALID, "the backup is empty; use another copy");
	/* A line that is right as far as it goes was cut short, as the first block will find. */
	if (a->error || memcmp(line, MAGIC FORMAT, a->offset) == 0)
		return;
	if (!g_str_has_prefix(line, MAGIC))
		fail(&a->error, ERR_INVALID,
		    "this is not a backup that \"droverctl backup\" made; if it is compressed, "
		    "unpack it first");
	else if (g_ascii_strtoll(format, NULL, 10) > 1)
		fail(&a->error, ERR_INVALID,
		    "the backup is from a later version of Drover; upgrade this one first");
	else
		archive_set_damaged(a);
}

int
archive_read_block(struct archive *a)
{
	uint8_t digest[DIGEST_BYTES];
	uint32_t length = 0;

	read_exactly(a, &length, sizeof length);
	length = GUINT32_FROM_BE(length);
	if (length == 0 || length > BLOCK_MAX)
		archive_set_damaged(a);
	g_byte_array_set_size(a->block, a->error ? 0 : length);
	if (!read_exactly(a, a->block->data, length) || !read_exactly(a, digest, sizeof digest))
		return 0;
	advance_digest(a);
	if (memcmp(digest, a->digest, sizeof digest) != 0)
		archive_set_damaged(a);
	a->cursor = 1;
	return a->error ? 0 : a->block->data[0];
}

json_t *
archive_read_json(struct archive *a)
{
	json_t *value =
	    a->error ? NULL : json_loadb((char *)a->block->data + 1, a->block->len - 1, 0, NULL);

	if (!json_is_object(value))
		archive_set_damaged(a);
	return value;
}

static uint64_t
get_number(struct archive *a)
{
	uint64_t n = 0;

	for (int shift = 0; shift < 64 && a->cursor < a->block->len; shift += 7) {
		uint8_t byte = a->block->data[a->cursor++];

		n |= (uint64_t)(byte & 0x7f) << shift;
		if (byte <= 0x7f)
			return n;
	}
	archive_set_damaged(a);
	return 0;
}

bool
archive_read_cell(struct archive *a, struct cell *cell)
{
	if (a->error || a->cursor == a->block->len)
		return false;

	uint8_t tag = a->block->data[a->cursor++];
	uint64_t n = tag ? get_number(a) : 0;
	const uint8_t *bytes = a->block->data + a->cursor;

	if (tag <= 1) {
		*cell = (struct cell)INT_IF(tag, (int64_t)(n >> 1 ^ (n & 1 ? UINT64_MAX : 0)));
	} else if (tag <= 3 && n < a->block->len - a->cursor && bytes[n] == 0) {
		*cell = (struct cell){ tag == 2 ? CELL_TEXT : CELL_BLOB, false, (int64_t)n, bytes };
		a->cursor += n + 1;
	} else {
		archive_set_damaged(a);
	}
	return !a->error;
}

void
archive_expect_eof(struct archive *a)
{
	char byte;

	if (read_bytes(a, &byte, 1) > 0)
		fail(&a->error, ERR_INVALID,
		    "the backup is damaged: something follows its end; use another copy");
}
