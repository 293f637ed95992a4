/* A spec as the store keeps it: JSON text, in which a string that is not UTF-8 is in base64. */
#pragma once

#include "lib/base/value.h"

char *spec_encode(const json_t *spec);
json_t *spec_decode(const char *text); /* NULL if it is not a map */

/* Whether every string in it is UTF-8. */
bool value_is_text(const json_t *value);
