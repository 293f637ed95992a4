/* Runs configured tasks, programs and shell commands, each under a keeper (see keeper.c). */
#pragma once

#include "workerd/attempt.h"

extern const struct kind command_kind;
