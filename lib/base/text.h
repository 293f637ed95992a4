/* Reads users' text from files, and makes it safe to print to terminals and shells. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Returns a copy in which control characters and invalid UTF-8 are written as \n, \x1b, etc. */
char *text_escape(const char *s);

/* Returns a copy that a shell reads as this one word.  It is quoted only if it must be. */
char *text_shell_word(const char *s);

/* Returns the candidate that a mistyped word most likely meant, or NULL. */
const char *text_nearest(const char *word, const char *const *candidates);

/* g_string_append_len(), inlined: before GLib 2.76 the call costs more than a short copy. */
static inline void
text_append(GString *out, const void *bytes, size_t n)
{
	if (out->len + n >= out->allocated_len) {
		g_string_append_len(out, bytes, (gssize)n);
		return;
	}
	memcpy(out->str + out->len, bytes, n);
	out->len += n;
	out->str[out->len] = '\0';
}

/* Appends a decimal number.  It is faster than printf("%d"), for use on hot paths. */
void text_append_int(GString *out, int64_t n);

const char *plural(int64_t n); /* "" or "s" */

/* Returns the position of a word in a NULL-terminated list, or -1. */
int text_index(const char *const *words, const char *word);

/*
 * Returns a file's lines, without a BOM or line ends; "-" is standard input.  Line n is element
 * n - 1.  UTF-16 with a BOM is converted, and a NUL is an error that names its line.
 */
char **text_read_lines(const char *path, GError **err);
char **text_split_lines(const char *name, const char *data, size_t len, GError **err);
