/*
 * Acts when an attempt's time is up: it evicts one that is far past its timeout, dismisses a worker
 * that will not end one, and kills what a lost one has left.  One timer serves all attempts.
 */
#pragma once

#include <event2/event.h>
#include <stdint.h>

void attempt_deadlines_start(struct event_base *base);
void attempt_deadlines_close(void);

void attempts_check_at(int64_t at); /* steady; 0 is a time that is not set */
void attempts_check_soon(void);
void attempts_discount_pause(void); /* call it once a second */
