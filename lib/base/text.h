/* Users' text on its way in from files, and out to terminals and shells. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Control characters and bytes that are not UTF-8 as \n, \x1b and so on. */
char *text_escape(const char *s);

/* The word as a shell reads it back, quoted only if it must be. */
char *text_shell_word(const char *s);

/* The candidate that a mistyped word most likely meant, or NULL. */
const char *text_nearest(const char *word, const char *const *candidates);

/* Before GLib 2.76, calling g_string_append_len() costs more than a short copy does. */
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

/* printf("%d") is slow where a line is written for each job. */
void text_append_int(GString *out, int64_t n);

const char *plural(int64_t n); /* "" or "s" */

/* The position of a word in a NULL-terminated list, or -1. */
int text_index(const char *const *words, const char *word);

/*
 * A file's lines, without a BOM or line ends; "-" is standard input.  Line n is element n - 1.
 * UTF-16 with a BOM is converted, and a NUL is an error that names its line.
 */
char **text_read_lines(const char *path, GError **err);
char **text_split_lines(const char *name, const char *data, size_t len, GError **err);
