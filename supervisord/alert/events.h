/* Recording an event, in the transaction that makes it true. */
#pragma once

#include "supervisord/alert/notice.h"
#include "supervisord/store/db.h"

/* Adds it for each alert that asks for it, on any host. */
void event_record(struct db *db, const notice_t *n);
