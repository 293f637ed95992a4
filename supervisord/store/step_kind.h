/* The kinds of row in the table step.  The numbers are stored, in its column is_gate. */
#pragma once

enum step_kind {
	STEP_FINISHED,
	STEP_APPROVED_GATE,
	STEP_GATE_TIMED_OUT,
	STEP_SLEEP,
	STEP_EVENT_SENT, /* it becomes the next kind when the job awaits it */
	STEP_EVENT_RECEIVED,
	STEP_EVENT_TIMED_OUT,
	STEP_JOIN,
};
