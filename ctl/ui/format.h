/* Turning times, lists and counts from replies into text for people. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/value.h"

int64_t get_time(const json_t *map, const char *key);	     /* 0 if it has none */
struct clock_text local_text(int64_t wall_ms);		     /* 2027-01-01 09:30:00; "-" for 0 */
struct clock_text relative_text(int64_t wall_ms);	     /* "2m 5s ago", "in 1h"; "-" for 0 */
struct clock_text age_text(int64_t wall_ms);		     /* "2m 5s", in whole seconds */
char *join_strings(const json_t *list, const char *between); /* of strings or numbers */
char *counts_text(const json_t *by_state);		     /* "3 waiting, 1 dead"; "" for none */
