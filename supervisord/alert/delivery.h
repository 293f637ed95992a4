/* One try to deliver a message, by a courier (proto/courier.h).  For the loop's thread. */
#pragma once

#include <sys/types.h>

#include "supervisord/alert/message.h"
#include "supervisord/config/alert.h"

/* error is NULL if it was delivered. */
typedef void delivery_done_fn(void *arg, const char *error);

void deliveries_init(const char *workerd);

/* Borrows its arguments, but for arg.  done is called once, and never before this returns. */
void delivery_start(
    const struct alert *to, const struct alert_message *m, delivery_done_fn *done, void *arg);

/* How long to wait after this many tries have failed. */
int64_t delivery_backoff(int64_t tries);

bool is_courier(pid_t pid);
void delivery_reaped(pid_t pid, int status);
bool deliveries_are_running(void);

/* Calls each done with an error.  The couriers are left to finish by themselves. */
void deliveries_close(void);
