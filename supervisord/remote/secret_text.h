/* Making and comparing tokens and signatures. */
#pragma once

#include <glib.h>
#include <stdbool.h>

char *secret_new(void); /* 256 random bits, in hexadecimal */

char *token_text_new(const char *name);	 /* "drover_NAME_" and such a secret */
char *token_text_name(const char *text); /* or NULL if it is no token */
char *token_text_hash(const char *text);

/* It takes the same time wherever the two differ. */
bool secrets_are_equal(const char *given, const char *right);
