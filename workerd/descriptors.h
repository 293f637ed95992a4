/*
 * The worker's budget of file descriptors.  Jobs reserve theirs before they start, so that enough
 * are always left for the worker to reconnect and to read /proc.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Raises the limit on open files, and sets the budget from it. */
void descriptors_init(void);

int64_t descriptors_available(void);

/* Returns false, and reserves none, if fewer are available. */
bool descriptors_reserve(int64_t count);
void descriptors_release(int64_t count);
