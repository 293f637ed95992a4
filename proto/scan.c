#include "proto/scan.h"
#include "lib/base/error.h"

struct format {
	uint8_t length_width;	 /* of the length that follows the first byte */
	uint8_t fixed_size;	 /* bytes of payload besides what the length counts */
	uint8_t values_per_item; /* 1 for an array, 2 for a map, 0 if the length counts bytes */
};

/* Indexed by first byte, from 0xc0 to 0xdf.  Any other first byte contains its own length. */
/* clang-format off */
static const struct format formats[32] = {
	[0x04] = { 1 }, { 2 }, { 4 },			  /* bin */
	{ 1, 1 }, { 2, 1 }, { 4, 1 },			  /* ext */
	{ 0, 4 }, { 0, 8 },				  /* float */
	{ 0, 1 }, { 0, 2 }, { 0, 4 }, { 0, 8 },		  /* uint */
	{ 0, 1 }, { 0, 2 }, { 0, 4 }, { 0, 8 },		  /* int */
	{ 0, 2 }, { 0, 3 }, { 0, 5 }, { 0, 9 }, { 0, 17 }, /* fixext */
	{ 1 }, { 2 }, { 4 },				  /* str */
	{ 2, 0, 1 }, { 4, 0, 1 },			  /* array */
	{ 2, 0, 2 }, { 4, 0, 2 },			  /* map */
};

/* clang-format on */

struct header {
	uint64_t size;	   /* with its payload, but not its children */
	uint64_t children; /* values */
	bool container;
};

/* Returns false if the header has not arrived in full. */
static bool
read_header(const uint8_t *p, size_t len, struct header *h)
{
	struct format f = { 0 };
	uint64_t length = 0;

	if (*p >= 0xc0 && *p <= 0xdf) {
		f = formats[*p - 0xc0];
	} else if (*p >= 0xa0 && *p <= 0xbf) {
		length = *p & 0x1f;
	} else if (*p >= 0x80 && *p <= 0x9f) {
		length = *p & 0x0f;
		f.values_per_item = *p < 0x90 ? 2 : 1;
	}
	if (len <= f.length_width)
		return false;
	for (int i = 1; i <= f.length_width; i++)
		length = length << 8 | p[i];
	h->container = f.values_per_item > 0;
	h->children = length * f.values_per_item;
	h->size = 1 + f.length_width + f.fixed_size + (h->container ? 0 : length);
	return true;
}

static bool
within_limits(const struct scan *scan, const struct header *h, GError **err)
{
	if (scan->at + h->size + h->children > MESSAGE_MAX)
		return fail(err, ERR_TOO_LARGE,
		    "the message is over 4 MiB; put large data in a file and send its path");
	if (scan->values + h->children >= VALUES_MAX ||
	    scan->containers + h->container > CONTAINERS_MAX)
		return fail(err, ERR_TOO_LARGE,
		    "the message has over %d values or %d maps and arrays; send less at once",
		    VALUES_MAX, CONTAINERS_MAX);
	if (h->container && scan->depth == NESTING_MAX)
		return fail(err, ERR_TOO_LARGE, "the message is nested over %d deep; flatten it",
		    NESTING_MAX);
	return true;
}

/* Moves past a header, and closes each container that it completes. */
static void
advance(struct scan *scan, const struct header *h)
{
	scan->at += h->size;
	scan->values += h->children;
	scan->containers += h->container;
	if (h->children > 0) {
		scan->left[scan->depth++] = h->children;
		return;
	}
	while (scan->depth > 0 && --scan->left[scan->depth - 1] == 0)
		scan->depth--;
}

ssize_t
scan_value(struct scan *scan, const uint8_t *data, size_t len, GError **err)
{
	while (scan->at == 0 || scan->depth > 0) {
		struct header h;

		if (scan->at >= len || !read_header(data + scan->at, len - scan->at, &h))
			return 0;
		if (data[scan->at] == 0xc1) {
			fail(err, ERR_INVALID, "byte 0xc1 is not msgpack");
			return -1;
		}
		if (!within_limits(scan, &h, err))
			return -1;
		advance(scan, &h);
	}
	return scan->at <= len ? (ssize_t)scan->at : 0;
}
