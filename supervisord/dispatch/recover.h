/*
 * Squares the attempts known here with those that the store says run here: at the start, when a
 * worker tells of one, and on each new connection, which may be to a replica that missed commits.
 */
#pragma once

#include <stdbool.h>

void recover(void);
bool recovered(void); /* at least once */
const char *recover_store_id(void);
