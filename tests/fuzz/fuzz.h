/* What the fuzz targets share.  Each is tests/fuzz/NAME.c, with seeds in corpus/NAME/. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A parser gives a result or says why not: never both, and never neither. */
static inline bool
accepted(bool result, GError **err)
{
	g_assert(result == (*err == NULL));
	g_assert(result || *(*err)->message);
	g_clear_error(err);
	return result;
}

static inline char *
input_text(const uint8_t *data, size_t size)
{
	return g_strndup((const char *)data, size);
}
