/* A message of the outbox, from its claim until the store knows how its delivery went. */
#pragma once

#include "supervisord/config/alert.h"
#include "supervisord/store/db.h"

struct outgoing;

/* For the writer: claims so many due messages of an alert, or if that is NULL, of jobs' mail. */
void outgoing_claim(struct db *db, struct alert *alert, int most, GPtrArray *claimed);
void outgoing_free(struct outgoing *o);

/* For the loop: takes it over, tries it once, stores the outcome, and then calls back. */
void outgoing_send(struct outgoing *o, void (*on_stored)(void));

/* How many are being sent: for this alert, for jobs' mail if it is "", or for all if it is NULL. */
int outgoing_count(const char *alert);
