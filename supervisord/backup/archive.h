/*
 * The format of a backup, which is the same for both stores, and is read and written as a stream.
 *
 * A backup is the line "Drover backup 1", and then blocks.  A block is its length (4 bytes, big
 * endian), that many bytes, and the SHA-256 of the previous block's digest and those bytes.  So a
 * block that is changed, lost or moved is noticed before anything in it is used.  The first of the
 * bytes is the block's kind.  There is one header, then each table with its rows, and one end.
 *
 * Rows are their cells, one after another.  A cell is 0 for null, or 1 + the type's index in
 * "integer, text, blob" and a number in LEB128: the integer in zigzag form, or the length of the
 * bytes that follow.  A NUL comes after those, so that text can be used where it lies.
 */
#pragma once

#include "lib/base/value.h"
#include "supervisord/store/cell.h"

enum block_kind {
	BLOCK_HEADER =
	    'H',	   /* JSON: {version, schema, store, store_id, node, host, last_id, time} */
	BLOCK_TABLE = 'T', /* JSON: {name, columns} */
	BLOCK_ROWS = 'R',  /* of the last table */
	BLOCK_END = 'E',   /* JSON: {} */
};

#define DIGEST_BYTES 32

/* For a store thread.  Errors are sticky: after one, every call does nothing. */
struct archive {
	int fd; /* one end of a pipe that does not block; borrowed */
	GError *error;

	GByteArray *block;
	size_t cursor;	/* in the block that is being read */
	int64_t offset; /* in the stream */
	uint8_t digest[DIGEST_BYTES];
};

/* These also write or check the first line. */
void archive_begin_writing(struct archive *a, int fd);
void archive_begin_reading(struct archive *a, int fd);
void archive_clear(struct archive *a);

void archive_write_json(struct archive *a, enum block_kind kind, const json_t *value);
void archive_write_row(struct archive *a, const struct cell *row, size_t columns);

/* Reads the next block and returns its kind, or 0 after an error. */
int archive_read_block(struct archive *a);
json_t *archive_read_json(struct archive *a);

/* Returns false at the end of the block.  The cell is valid until the next block is read. */
bool archive_read_cell(struct archive *a, struct cell *cell);

void archive_expect_eof(struct archive *a);
void archive_set_damaged(struct archive *a); /* for a block that makes no sense */
