/* For work of which one run is in flight at a time, and which runs again if asked meanwhile. */
#pragma once

#include <stdbool.h>

struct single_flight {
	bool in_flight, asked_again;
};

/* Whether to start a run now.  If one is in flight, the request is remembered instead. */
static inline bool
single_flight_begin(struct single_flight *f)
{
	f->asked_again = f->in_flight;
	f->in_flight = true;
	return !f->asked_again;
}

/* Ends the run.  Returns whether another was asked for since it began. */
static inline bool
single_flight_end(struct single_flight *f)
{
	f->in_flight = false;
	return f->asked_again;
}
