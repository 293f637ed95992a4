/* The dashboard's files, which gateway/ui/build.js compiles into the gateway. */
#pragma once

#include <stddef.h>

struct page_bytes {
	const unsigned char *data;
	size_t size;
};

struct page_file {
	const char *path, *type;
	const char *etag;		  /* or NULL */
	struct page_bytes plain, gzipped; /* the second may be empty */
};

extern const struct page_file page_files[]; /* up to one with no path */
