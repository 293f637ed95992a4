/*
 * Messages that wait in the store until they are delivered.  A host claims one for as long as a try
 * can take, so each goes out once, unless a host dies between delivering it and saying so.
 */
#pragma once

#include "supervisord/store/db.h"

/*
 * For a thread that writes: has this host mail a text, if the transaction commits.  "to" should
 * have passed mail_addresses().  The subject and the body may hold any bytes.
 */
void mail_queue(
    struct db *db, const char *to, const char *subject, const char *body, size_t length);

/* The rest is for the loop's thread. */
void outbox_start(void);
void outbox_wake(void);	       /* there may be something to send */
void outbox_reconfigure(void); /* stores this host's alerts, and tries failed messages again */
bool outbox_is_busy(void);     /* an op or a delivery of its is under way */
bool outbox_works(void);       /* the store took its last op */
void outbox_stop(void);	       /* it claims no more */
void outbox_close(void);
