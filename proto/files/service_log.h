/*
 * Reads a service's log, across its rotated files, while keepers write and rotate it.  Its lines
 * are "TIME NAME[INSTANCE] STREAM: TEXT"; any others, and those of other services, are skipped.
 */
#pragma once

#include "lib/base/value.h"

#define SERVICE_LOG_LINES 100 /* how many are read if a request gives neither lines nor since */

/*
 * Leaves a link by which the log can be found with no supervisor and no settings.  The target is
 * the log's path, or "stdout"; service_log_find() returns it, or NULL with errno set.
 */
void service_log_register(const char *dir, const char *service, const char *target);
char *service_log_find(const char *dir, const char *service);

/*
 * Answers a request with the keys of service_logs_fields.  Returns one page: {lines: [{time,
 * service, instance, stream, text}], cursor, more}.  It blocks.
 */
json_t *service_log_read(const char *target, const json_t *request, GError **err);
