/* What a reload changes, section by section. */
#pragma once

#include "supervisord/config/config.h"

/*
 * Compares new settings with those in force.  Returns the lists "added", "changed", "restarted" and
 * "removed", of {kind, name, keys}.  It names the keys that differ and gives no value, since any
 * may be a secret.
 */
json_t *changes_to_json(const struct config *fresh);
