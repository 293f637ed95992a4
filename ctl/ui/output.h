/* What droverctl prints.  All of it is escaped here, so callers pass users' text as it is. */
#pragma once

#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/value.h"

enum colour {
	PLAIN,
	BOLD,
	DIM,
	RED,
	GREEN,
	YELLOW,
	CYAN,
};

bool is_terminal(FILE *stream);	  /* one that can move its cursor */
int terminal_width(FILE *stream); /* 0 if it is not a terminal */
int terminal_height(FILE *stream);
int char_width(gunichar c);
int text_width(const char *utf8);

/* Appends text as it is, in colour if stdout shows colour. */
void paint(GString *out, enum colour colour, const char *text);
enum colour state_colour(const char *state); /* of a job, an outcome, a worker or a check */

/* Appends the words of text, from the given column on, in lines that are indented to it. */
void wrap(GString *out, const char *text, int column, int width);

void print_json(const json_t *value);			   /* and a newline */
void print_line(const char *fmt, ...) G_GNUC_PRINTF(1, 2); /* on stdout; adds the newline */
void note(const char *fmt, ...) G_GNUC_PRINTF(1, 2);	   /* on stderr, after "droverctl: " */
void print_indented(int column, const char *lines);	   /* a message of one finding a line */

/* One line of a record: "label       value".  A NULL or empty value prints nothing. */
void print_field(const char *label, enum colour colour, const char *value);
void print_fieldf(const char *label, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

int64_t get_time(const json_t *map, const char *key);	     /* 0 if it has none */
struct clock_text local_text(int64_t wall_ms);		     /* 2027-01-01 09:30:00; "-" for 0 */
struct clock_text relative_text(int64_t wall_ms);	     /* "2m 5s ago", "in 1h"; "-" for 0 */
struct clock_text age_text(int64_t wall_ms);		     /* "2m 5s", in whole seconds */
char *join_strings(const json_t *list, const char *between); /* of strings or numbers */
char *counts_text(const json_t *by_state);		     /* "3 waiting, 1 dead"; "" for none */
