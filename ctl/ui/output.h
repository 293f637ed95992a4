/* Printing lines and messages.  Control characters are escaped here, so callers need not. */
#pragma once

#include "ctl/ui/format.h"
#include "ctl/ui/terminal.h"
#include "lib/base/text.h"

/* These print to stdout, and add the newline. */
void print_json(const json_t *value);
void print_line(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

/* Prints each line of a message, indented to this column. */
void print_indented(int column, const char *lines);

/* One line of a record: "label       value".  A NULL or empty value prints nothing. */
void print_field(const char *label, enum colour colour, const char *value);
void print_fieldf(const char *label, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

/* These print a line to stderr, after "droverctl: " or "droverctl: warning: ". */
void print_note(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
void print_warning(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

/* Prints an error as a note.  A service's last output, which may follow it, keeps its lines. */
void print_error(const GError *error);

/* Prints the warning that the supervisor put in a result, if any.  result may be NULL. */
void print_result_warning(const json_t *result);
