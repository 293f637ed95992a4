/*
 * Acts when an attempt's time is up: it evicts one that is far past its timeout, dismisses a worker
 * that will not end one, and kills what a lost one has left.
 */
#pragma once

void attempt_deadlines_start(void);
void attempt_deadlines_close(void);

/* Acts on every deadline that has passed, and starts one sweep for all attempts that are lost. */
void attempt_deadlines_check(void);

void attempts_discount_pause(void); /* call it once a second */
