/* [service NAME].  proto/service.c has its keys, since the keepers read them too. */
#pragma once

#include "proto/service.h"
#include "supervisord/config/section.h"

extern const struct section_kind service_section;

/* Checks the sections, singly and together.  Returns an array of struct service_config, or NULL. */
GPtrArray *service_sections_read(const struct config_file *file, GError **err);
