/*
 * States that the loop observes, such as a failing check or a crashing service.  Callers say how a
 * topic stands, as often as they like, and each change becomes one alert.  That goes through the
 * store, where hosts merge what they see, or straight out if the store does not take it in time.
 */
#pragma once

#include "supervisord/alert/notice.h"

enum route {
	ROUTE_STORE,
	ROUTE_DIRECT, /* it is about the store, so each host speaks for itself */
	ROUTE_URGENT, /* straight out, and its recovery through the store: this host is stopping */
};

/* Both borrow the notice.  A problem whose subject has changed is announced again. */
void condition_raise(const notice_t *problem, enum route route);
void condition_clear(const notice_t *recovery);

void conditions_poll(void);
bool conditions_are_busy(void);
void conditions_close(void); /* after the store */
