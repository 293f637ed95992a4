/*
 * Alerts that cannot go through the store, such as the one that says it is away.  They are kept in
 * memory, and each alert gets its own in order.  For the loop's thread.
 */
#pragma once

#include "supervisord/alert/notice.h"

/* Sends it to each of this host's alerts that asks for it. */
void direct_send(const notice_t *n);

void direct_poll(void);
void direct_retry_now(void);

struct undelivered {
	int64_t messages, age;
	const char *error; /* borrowed; NULL if the alert's last try did not fail */
};

struct undelivered direct_undelivered(const char *alert);

void direct_close(void);
