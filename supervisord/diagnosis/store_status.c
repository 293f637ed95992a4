/* The queue's part of "status", which answers whatever the store is doing. */
#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/dispatch/store_note.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define READ_TIMEOUT SECOND

struct status {
	struct op op;
	int64_t counts[JOB_STATES];
	struct event *timer;
	void (*done)(json_t *status, void *arg); /* NULL once it has been called */
	void *arg;
};

static int64_t last_counts[JOB_STATES];

static void
answer(void (*done)(json_t *, void *), void *arg, const char *failure)
{
	json_t *jobs = json_object();

	for (int state = 0; state < JOB_STATES; state++)
		set_int(jobs, job_state_names[state], last_counts[state]);
	done(json_pack("{s{ss sb so sb so} so}", "store", "kind", store_kind(), "ok", !failure,
		 "error", value_str(failure), "checked", store_note_is_checked(), "warning",
		 value_str(store_note_warning()), "jobs", jobs),
	    arg);
}

static void
run_status(struct db *db, struct op *op)
{
	tally_read_totals_as_shown(db, ((struct status *)op)->counts);
}

static void
on_timeout(evutil_socket_t fd, short what, void *arg)
{
	struct status *s = arg;

	answer(s->done, s->arg, store_error() ? store_error() : "it has not answered for a second");
	s->done = NULL;
}

static void
status_done(struct op *op)
{
	struct status *s = (struct status *)op;

	for (int state = 0; state < JOB_STATES && !op->error; state++)
		last_counts[state] = s->counts[state];
	event_free(s->timer);
	if (s->done)
		answer(s->done, s->arg,
		    store_error() || !op->error ? store_error() : op->error->message);
}

void
queue_status(void (*done)(json_t *status, void *arg), void *arg)
{
	static const struct op_type status_op = { THREAD_HEARTBEAT, run_status,
		.done = status_done };

	/* A full disk can still be read. */
	if (store_error() && store_is_shared()) {
		answer(done, arg, store_error());
		return;
	}

	struct status *s = op_new(&status_op, sizeof *s, NULL);

	s->done = done;
	s->arg = arg;
	s->timer = evtimer_new(store_loop(), on_timeout, s);
	timer_set(s->timer, READ_TIMEOUT);
	op_post(&s->op);
}
