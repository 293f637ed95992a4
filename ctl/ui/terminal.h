/* The size of the terminal, the width of text on it, and colours. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum colour {
	PLAIN,
	BOLD,
	DIM,
	RED,
	GREEN,
	YELLOW,
	CYAN,
};

bool is_terminal(FILE *stream);	  /* and TERM is not "dumb" */
int terminal_width(FILE *stream); /* 0 if it is not a terminal */
int terminal_height(FILE *stream);
int char_width(gunichar c);
int text_width(const char *utf8);

/* Appends text as it is, in colour if stdout shows colour. */
void append_coloured(GString *out, enum colour colour, const char *text);
enum colour state_colour(const char *state); /* of a job, an outcome, a worker or a check */

/* Appends the words of text, from the given column on, in lines that are indented to it. */
void append_wrapped(GString *out, const char *text, int column, int width);
