/* Making messages of recorded events, so that a burst becomes a first message and a summary. */
#pragma once

#include "supervisord/alert/message.h"
#include "supervisord/config/alert.h"
#include "supervisord/store/db.h"

/* Removes the events that it puts into *m.  Returns false if no message is due. */
bool gather_events(
    struct db *db, const struct alert *alert, enum alert_event event, struct alert_message *m);
