#include "lib/os/kill_loop.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"

struct kill_loop {
	const struct kill_loop_ops *ops;
	void *arg;
	struct event *timer;
	int64_t pause_ms;
	bool last_was_empty;
};

void
kill_loop_end_round(struct kill_loop *loop, bool empty)
{
	if (empty && (loop->last_was_empty || !loop->ops->confirm)) {
		loop->ops->on_done(loop->arg);
		return;
	}
	loop->last_was_empty = empty;
	loop->pause_ms = empty ? 1 : MIN(2 * loop->pause_ms + 1, SECOND);
	timer_set(loop->timer, loop->pause_ms);
}

static void
run_round(evutil_socket_t fd, short what, void *arg)
{
	struct kill_loop *loop = arg;

	if (loop->ops->begin_round)
		loop->ops->begin_round(loop->arg);
	else
		kill_loop_end_round(loop, loop->ops->kill_round(loop->arg));
}

struct kill_loop *
kill_loop_new(struct event_base *base, const struct kill_loop_ops *ops, void *arg)
{
	struct kill_loop *loop = g_new(struct kill_loop, 1);

	*loop = (struct kill_loop){ ops, arg, evtimer_new(base, run_round, loop) };
	return loop;
}

void
kill_loop_start(struct kill_loop *loop)
{
	loop->pause_ms = 0;
	loop->last_was_empty = false;
	timer_set(loop->timer, 0);
}

void
kill_loop_free(struct kill_loop *loop)
{
	if (loop == NULL)
		return;
	event_free(loop->timer);
	g_free(loop);
}
