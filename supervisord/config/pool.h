/* [pool NAME] */
#pragma once

#include "supervisord/config/section.h"

#define DEFAULT_POOL "default"

extern const struct section_kind pool_section;
