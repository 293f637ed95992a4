/* drover-supervisord's command line. */
#pragma once

#include "proto/field.h"

/* Its own options go in *own, and settings in *flags.  The caller frees both, even on failure. */
bool options_parse(char **words, json_t **own, json_t **flags, GError **err);
void options_help(void);
