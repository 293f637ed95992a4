/* [queue NAME] */
#pragma once

#include "supervisord/config/section.h"

extern const struct section_kind queue_section;
